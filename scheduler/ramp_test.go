package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

// between asks for count from one minute of Monday until another.
func between(from, until, count int) scheduler.Window {
	return scheduler.Window{Name: fmt.Sprint(from), NodeCount: &count, When: scheduler.Once{Start: minute(from), End: minute(until)}}
}

func minute(n int) time.Time { return monday.Add(time.Duration(n) * time.Minute) }

func TestARampSpreadsEachRiseAndEndsALeadTimeEarly(t *testing.T) {
	for name, c := range map[string]struct {
		base    int
		windows []scheduler.Window
		want    string // minute:count
	}{
		"one rise, and a fall that is not spread": {0, []scheduler.Window{between(60, 90, 4)}, "0:0 41:1 44:2 47:3 50:4 90:0"},
		"a rise from the base":                    {3, []scheduler.Window{between(60, 90, 5)}, "0:3 44:4 50:5 90:3"},
		"two rises that overlap add up": {
			0, []scheduler.Window{between(60, 90, 2), between(66, 90, 4)}, "0:0 44:1 47:2 50:3 56:4 90:0"},
		"a short dip is not made up for twice": {
			0, []scheduler.Window{between(0, 46, 4), between(60, 90, 4)}, "0:4 46:2 47:3 50:4 90:0"},
	} {
		t.Run(name, func(t *testing.T) {
			policy := scheduler.Policy{NodeCount: c.base, Windows: c.windows, LeadTime: 10 * time.Minute, Ramp: 12 * time.Minute}
			var got string
			for _, step := range scheduler.Plan(policy, scheduler.Interval{Start: monday, End: minute(120)}, nil) {
				got += fmt.Sprintf(" %v:%d", step.At.Sub(monday).Minutes(), step.Count)
			}
			assert.Equal(t, c.want, got[1:])
		})
	}
}

func TestARampSaysWhereItLeadsAndRaisesFloorsAndCapsToo(t *testing.T) {
	batch := with(between(60, 90, 0), func(w *scheduler.Window) { w.Name, w.Floor, w.MaxNodeCount = "batch", new(20), new(20) })
	policy := scheduler.Policy{MaxNodeCount: new(0), Windows: []scheduler.Window{batch}, Ramp: 20 * time.Minute}

	decision, _ := scheduler.Decide(policy, minute(47), scheduler.Inputs{RealPods: map[string]int{"": 2}}, scheduler.Memory{})

	assert.Equal(t, 5, decision.Count)
	assert.Equal(t, `Window "batch" sets a floor of 20 from Mon 01:00 UTC, and the ramp has reached 7, less 2 in use.`, decision.Reason)
	assert.Equal(t, minute(48), decision.NextChange)
}

// The oracle is the definition: the mean, over the ramp ahead, of the highest plain count so far.
func TestARampAgreesWithASecondBySecondOracle(t *testing.T) {
	const length = 1800
	second := func(n int) time.Time { return monday.Add(time.Duration(n) * time.Second) }
	counts := func(policy scheduler.Policy) (counts []int) {
		steps := scheduler.Plan(policy, scheduler.Interval{Start: monday, End: second(2 * length)}, nil)
		for n := range 2 * length {
			if len(steps) > 1 && !steps[1].At.After(second(n)) {
				steps = steps[1:]
			}
			counts = append(counts, steps[0].Count)
		}
		return counts
	}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		policy := scheduler.Policy{
			NodeCount: random.IntN(3), LeadTime: time.Duration(random.IntN(3)) * time.Minute, ScaleDownDelay: time.Duration(random.IntN(90)) * time.Second,
		}
		for range 1 + random.IntN(5) {
			from := random.IntN(30)
			policy.Windows = append(policy.Windows, between(from, from+1+random.IntN(8), random.IntN(1+random.IntN(400))))
		}
		plain, ramp := counts(policy), 1+random.IntN(400)
		policy.Ramp = time.Duration(ramp) * time.Second
		planned := counts(policy)

		var decision scheduler.Decision
		for n := range length {
			sum, highest := 0, 0
			for _, count := range plain[n : n+ramp] {
				highest = max(highest, count)
				sum += highest
			}
			if n == 0 || !decision.NextChange.IsZero() && !second(n).Before(decision.NextChange) {
				decision, _ = scheduler.Decide(policy, second(n).Add(time.Millisecond), scheduler.Inputs{}, scheduler.Memory{})
			}
			if want := sum / ramp; planned[n] != want || decision.Count != want {
				require.Failf(t, "wrong count", "seed %d, second %d: oracle %d, plan %d, decision %d", seed, n, want, planned[n], decision.Count)
			}
		}
	}
}
