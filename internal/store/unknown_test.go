package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

func TestUnknownFieldsSurviveARewrite(t *testing.T) {
	const times = `"acceptedAt":"0001-01-01T00:00:00Z","expiresAt":"2027-01-04T12:00:00Z"`
	const setAt, ended = `"setAt":"0001-01-01T00:00:00Z"`, `"ended":"2027-01-04T09:00:00Z"`
	for name, c := range map[string]struct {
		key, stored string
		edit        func(*Record)
		want        string
	}{
		"a hold that moves up": {
			"holds", `[{"id":"a","floor":1,"x":1,` + times + `},{"id":"b","floor":1,"x":{"big":12345678901234567890},` + times + `}]`,
			func(r *Record) { r.Holds = append(r.Holds[1:], Hold{ID: "c", ExpiresAt: clock(12, 0)}) },
			`[{"id":"b","floor":1,"x":{"big":12345678901234567890},` + times + `},{"id":"c",` + times + `}]`,
		},
		"a renewed hold, whose cleared field stays cleared": {
			"holds", `[{"id":"a","floor":1,"Reason":"old","x":1,` + times + `}]`,
			func(r *Record) { r.Holds[0].Floor, r.Holds[0].Reason = 2, "" },
			`[{"id":"a","floor":2,"x":1,` + times + `}]`,
		},
		"an override, but not one that is replaced": {
			"overrides", `[{"path":["a"],"value":1,"x":1,` + setAt + `},{"path":["b"],"value":{},"x":2,` + setAt + `}]`,
			func(r *Record) { r.Overrides, _ = r.Overrides.Patched([]byte(`{"a":2}`), Override{}) },
			`[{"path":["b"],"value":{},"x":2,` + setAt + `},{"path":["a"],"value":2,` + setAt + `}]`,
		},
		"memory at every depth": {
			"memory", `{"x":1,"sources":{"gone":{"x":2},"a":{"total":1,"x":3,"peaks":[{"total":9,"x":4,` + ended + `},{"total":5,"x":5,` + ended + `}]}}}`,
			func(r *Record) {
				r.Memory.Sources = map[string]scheduler.SourceMemory{"a": {Total: 2, Peaks: r.Memory.Sources["a"].Peaks[1:]}}
			},
			`{"x":1,"sources":{"a":{"total":2,"x":3,"peaks":[{"total":5,"x":5,` + ended + `}]}}}`,
		},
		"memory that is otherwise empty": {"memory", `{"x":1,"mostPods":{"a":1}}`, func(r *Record) { r.Memory = scheduler.Memory{} }, `{"x":1}`},
		"a shape": {
			"shape", `{"of":"a","x":1,"selector":{"x":2},"requests":{"cpu":"1"},"tolerations":[{"key":"k","x":3}]}`,
			func(r *Record) { r.Shape.Requests = nil },
			`{"of":"a","x":1,"selector":{"x":2},"tolerations":[{"key":"k","x":3}]}`,
		},
		"but not a shape that is dropped": {"shape", `{"of":"a","x":1}`, func(r *Record) { r.Shape = nil }, ``},
	} {
		t.Run(name, func(t *testing.T) {
			data := map[string]string{"format": "1", "origin": "file", c.key: c.stored}
			record, err := read(data)
			require.NoError(t, err)
			c.edit(&record)
			written, err := encode(record, data)
			require.NoError(t, err)
			if c.want == "" {
				assert.NotContains(t, written, c.key)
			} else {
				assert.JSONEq(t, c.want, written[c.key])
			}
		})
	}
}
