package scheduler_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

func TestReadingsThroughTime(t *testing.T) {
	const unknown = -1
	type step struct{ minute, total, inUse, want int }
	for name, steps := range map[string][]step{
		"a delay keeps each peak for its own time": {{0, 10, 0, 10}, {1, 6, 0, 10}, {3, 2, 0, 10}, {6, 2, 0, 6}, {8, 2, 0, 2}},
		"a rise is at once":                        {{0, 2, 0, 2}, {1, 1, 0, 2}, {2, 9, 0, 9}},
		"arriving pods are not paid for twice":     {{0, 10, 2, 8}, {1, 10, 10, 0}, {2, 8, 7, 3}},
		"an outage keeps both figures, then none":  {{0, 10, 4, 6}, {1, unknown, 0, 6}, {15, unknown, 0, 6}, {16, unknown, 0, 0}, {17, 3, 0, 3}},
		"an answer restarts the time to go stale":  {{0, 4, 0, 4}, {1, unknown, 0, 4}, {14, 4, 0, 4}, {15, unknown, 0, 4}, {29, unknown, 0, 4}},
		"a clock stepped back stretches no delay":  {{600, 10, 0, 10}, {601, 1, 0, 10}, {0, 1, 0, 10}, {5, 1, 0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			var memory scheduler.Memory
			for _, s := range steps {
				reading := scheduler.Reading{
					Source: "trigger/queue", Known: s.total != unknown, Total: s.total, InUse: s.inUse,
					ScaleDownDelay: 5 * time.Minute, StaleAfter: 15 * time.Minute,
				}
				at := monday.Add(time.Duration(s.minute) * time.Minute)
				decision, next := scheduler.Decide(scheduler.Policy{}, at, scheduler.Inputs{Readings: []scheduler.Reading{reading}}, memory)
				assert.Equal(t, s.want, decision.Count, "minute %d: %s", s.minute, decision.Reason)

				// Every step is also a restart.
				stored, err := json.Marshal(next)
				require.NoError(t, err)
				memory = scheduler.Memory{}
				require.NoError(t, json.Unmarshal(stored, &memory))
			}
		})
	}
}

func TestOneSourceNeverHoldsAnotherBack(t *testing.T) {
	decision, _ := scheduler.Decide(scheduler.Policy{NodeCount: 1}, monday, scheduler.Inputs{Readings: []scheduler.Reading{
		{Source: "trigger/down", StaleAfter: time.Minute},
		{Source: "forecast", Known: true, Total: 50, ObserveOnly: true},
		{Source: "trigger/up", Known: true, Total: 4},
	}}, scheduler.Memory{})

	assert.Equal(t, 4, decision.Count)
	assert.Equal(t, "trigger/up", decision.Winner)
	assert.Equal(t, scheduler.HealthUnknown, decision.Proposals[1].Health)
	assert.Equal(t, 50, decision.Proposals[2].Count)
	assert.Equal(t, monday.Add(time.Minute), decision.NextChange)
}
