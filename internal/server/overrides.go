package server

import (
	"encoding/json"
	"regexp"
	"time"

	"github.com/forewarm/forewarm/internal/api"
	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/store"
)

// urlQuery matches in compact JSON. Validation keeps credentials out of overrides, but knows a parameter only by its name.
var urlQuery = regexp.MustCompile(`(?i)("https?:[^"?]*\?)(?:[^"\\]|\\.)+"`)

func overridesOf(pool *snapshot.Pool, now time.Time) []api.Override {
	shown := []api.Override{}
	if pool.Origin == store.OriginFile && pool.Record.Origin == store.OriginAPI {
		return shown // the file has taken the pool over
	}
	for _, override := range pool.Record.Overrides.Live(now) {
		shown = append(shown, api.Override{
			Field: override.Field(), Value: json.RawMessage(urlQuery.ReplaceAll(override.Value, []byte(`${1}..."`))),
			SetAt: override.SetAt, By: override.By, ExpiresAt: override.ExpiresAt,
		})
	}
	return shown
}
