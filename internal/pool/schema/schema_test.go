package schema

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/pool/boundary"
)

func TestEveryFieldHasARuleForWarmPools(t *testing.T) {
	covered := func(path string) bool {
		for strings.Contains(path, ".") {
			path = path[:strings.LastIndex(path, ".")]
			if Fields[path].WarmPool.CoversParts() || !Fields[path].HasParts {
				return true
			}
		}
		return false
	}
	require.NotEmpty(t, Fields)
	for path, field := range Fields {
		assert.True(t, covered(path) || field.WarmPool.Class != "", "%s needs an x-warmPool in deploy/forewarm.schema.json", path)
	}
}

func TestANewFieldStartsWithNoRule(t *testing.T) {
	fields := read(`{"$defs": {
		"count": {"x-warmPool": {"class": "open"}},
		"pool": {"properties": {
			"byReference": {"$ref": "#/$defs/count"},
			"list": {"x-warmPool": {"class": "open", "most": 2}, "items": {"properties": {"part": {}}}}
		}}
	}}`)
	assert.Equal(t, map[string]Field{
		"byReference": {}, "calendars": {}, "list.part": {},
		"list": {WarmPool: boundary.Rule{Class: boundary.Open, Most: 2}, HasParts: true},
	}, fields)
}

func TestAMisspeltLimitIsNotPassedOver(t *testing.T) {
	assert.PanicsWithValue(t, `read the x-warmPool of list: json: unknown field "mots"`, func() {
		read(`{"$defs": {"pool": {"properties": {"list": {"x-warmPool": {"class": "open", "mots": 2}}}}}}`)
	})
}

func TestTheManualNamesEveryFieldThatIsKeptFromSomeone(t *testing.T) {
	section := func(page, heading string) string {
		text, err := os.ReadFile("../../../docs/" + page)
		require.NoError(t, err)
		_, rest, _ := strings.Cut(string(text), heading+"\n")
		body, _, _ := strings.Cut(rest, "\n#")
		return body
	}
	warmPools, admins := section("warmpools.md", "What a WarmPool may set"), section("api.md", "An admin of some pools")
	for path, field := range Fields {
		name := path[strings.LastIndex(path, ".")+1:] + "`"
		switch field.WarmPool.Class {
		case boundary.Never, boundary.Images, boundary.Warmup, boundary.OwnNamespace:
			assert.Contains(t, warmPools, name, path)
		}
		if field.Platform {
			assert.Contains(t, admins, name, path)
		}
	}
}
