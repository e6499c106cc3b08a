package server

import (
	"encoding/json"
	"regexp"
	"time"

	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
)

// urlQuery matches in compact JSON. Validation keeps credentials out of overrides, but knows a parameter only by its name.
var urlQuery = regexp.MustCompile(`(?i)("https?:[^"?]*\?)(?:[^"\\]|\\.)+"`)

func overridesOf(pool *snapshot.Pool, now time.Time) []api.Override {
	shown := []api.Override{}
	for _, override := range pool.Definition.Overrides.Live(now) {
		shown = append(shown, api.Override{
			Field: override.Field(), Value: json.RawMessage(urlQuery.ReplaceAll(override.Value, []byte(`${1}..."`))),
			SetAt: override.SetAt, By: override.By, ExpiresAt: override.ExpiresAt,
		})
	}
	return shown
}
