package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPatchesAddUp(t *testing.T) {
	// A patch that starts with "ttl " expires at noon.
	for name, c := range map[string]struct {
		patches          []string
		morning, evening string
	}{
		"zero and false are values":  {[]string{`{"nodeCount":5}`, `{"nodeCount":0,"onePerNode":false}`}, `{"nodeCount":0,"onePerNode":false}`, "same"},
		"objects merge":              {[]string{`{"p":{"cpu":1}}`, `{"p":{"gpu":2}}`, `{"p":{}}`}, `{"p":{"cpu":1,"gpu":2}}`, "same"},
		"lists are replaced":         {[]string{`{"zones":["a","b"]}`, `{"zones":["c"]}`}, `{"zones":["c"]}`, "same"},
		"null drops a subtree":       {[]string{`{"p":{"cpu":1,"gpu":2},"n":1}`, `{"p":null}`}, `{"n":1}`, "same"},
		"null drops the last":        {[]string{`{"p":{"cpu":1}}`, `{"p":{"cpu":null}}`}, ``, "same"},
		"an object replaces text":    {[]string{`{"s":"a=b"}`, `{"s":{"matchLabels":{"a.b/c":"d"}}}`}, `{"s":{"matchLabels":{"a.b/c":"d"}}}`, "same"},
		"numbers stay as typed":      {[]string{`{"l":{"v": 1.10}}`}, `{"l":{"v":1.10}}`, "same"},
		"expiry uncovers the older":  {[]string{`{"n":3}`, `ttl {"n":9,"m":1}`}, `{"m":1,"n":9}`, `{"n":3}`},
		"a lasting one ends a brief": {[]string{`ttl {"n":9}`, `{"n":3}`}, `{"n":3}`, "same"},
	} {
		t.Run(name, func(t *testing.T) {
			var overrides Overrides
			for _, patch := range c.patches {
				var stamp Override
				patch, expires := strings.CutPrefix(patch, "ttl ")
				if expires {
					stamp.ExpiresAt = clock(12, 0)
				}
				var err error
				overrides, err = overrides.Patched([]byte(patch), stamp)
				require.NoError(t, err)
			}
			assert.Equal(t, c.morning, string(overrides.Document(clock(9, 0))))
			if c.evening == "same" {
				c.evening = c.morning
			}
			assert.Equal(t, c.evening, string(overrides.Document(clock(12, 0))))
		})
	}
}

func TestAShortOverrideLiesOnALongerOne(t *testing.T) {
	suspended, err := Overrides{}.Patched([]byte(`{"suspended":true}`), Override{ExpiresAt: clock(18, 0)})
	require.NoError(t, err)
	for patch, afterNoon := range map[string]string{`{"suspended":false}`: `{"suspended":true}`, `{"suspended":true}`: ""} {
		brief, err := suspended.Patched([]byte(patch), Override{ExpiresAt: clock(12, 0)})
		require.NoError(t, err)
		assert.Equal(t, patch, string(brief.Document(clock(11, 0))))
		assert.Equal(t, afterNoon, string(brief.Document(clock(13, 0))))
	}
}

func TestAPatchIsAShallowObject(t *testing.T) {
	for patch, want := range map[string]string{
		`[1]`: "is a JSON object", `null`: "is a JSON object",
		strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40): "nested deeper",
	} {
		_, err := Overrides{}.Patched([]byte(patch), Override{})
		assert.ErrorContains(t, err, want)
	}
}
