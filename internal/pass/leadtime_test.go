package pass

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
)

func nodesTake(took time.Duration, samples int) event {
	return func(w *world) {
		w.status = provisioner.Status{TimeToWarm: &provisioner.TimeToWarm{Seconds: took.Seconds(), Samples: samples}}
	}
}

func nothingMeasured(w *world) { w.status = provisioner.Status{} }

// settle gives a new lead time the pass that it asks for, and returns the one in force.
func (w *world) settle(events ...event) time.Duration {
	for _, happen := range events {
		happen(w)
	}
	if w.pass(); w.out.Wake == time.Millisecond {
		w.pass()
	}
	return w.out.Snapshot.Config.Policy.LeadTime
}

func TestAnAutomaticLeadTimeRisesAtOnceAndFallsSlowly(t *testing.T) {
	const day = 24 * time.Hour
	w := play(t, nil)
	for _, c := range []struct {
		why     string
		after   []event
		minutes float64
	}{
		{"nothing is measured", after(fileWith("leadTime: auto")), 5},
		{"two nodes are not enough", after(nodesTake(10*time.Second, 2)), 5},
		{"the first measurement replaces the default", after(nodesTake(10*time.Second, 3)), 1},
		{"a rise has a margin", after(nodesTake(10*time.Minute, 20)), 12},
		{"a restart keeps it", after(restart, nothingMeasured), 12},
		{"a follower has the leader's", after(restart, follow), 12},
		{"it does not fall within a day", after(lead, nodesTake(90*time.Second, 20), wait(day-time.Second)), 12},
		{"then it falls half of the way", after(wait(2 * time.Second)), 7},
		{"and again", after(wait(day)), 4},
		{"but not for one quick node", after(nodesTake(90*time.Second, 1), wait(day)), 4},
		{"one slow node raises it", after(nodesTake(5*time.Minute, 1)), 6},
		{"it stops at an hour", after(nodesTake(2*time.Hour, 20)), 60},
		{"a fixed one is left alone", after(fileWith("leadTime: 3h")), 180},
	} {
		assert.Equal(t, c.minutes, w.settle(c.after...).Minutes(), c.why)
	}
	assert.Zero(t, w.in.Stored.LeadTime)
}

func TestWindowsAndHoldsAreOnTimeAgainWhenTheBootTimeDoubles(t *testing.T) {
	w := play(t, nil)
	w.settle(fileWith(`leadTime: auto, windows: [{start: "13:00", end: "14:00", nodeCount: 5}]`), nodesTake(4*time.Minute, 20))
	w.settle(nodesTake(8*time.Minute, 20), wait(50*time.Minute))
	assert.Equal(t, 5, w.in.Current, "ten minutes before the window")
	assert.Empty(t, w.out.Snapshot.Status.Conditions)

	w.in.Stored.Holds = []store.Hold{{ID: "later", NodeCount: 9, StartAt: w.in.Now.Add(10 * time.Minute), ExpiresAt: w.in.Now.Add(time.Hour)}}
	w.settle()
	assert.Equal(t, 9, w.in.Current)

	w.settle(nodesTake(2*time.Hour, 20))
	assert.Equal(t, condition.LeadTimeTooShort.Type, w.out.Snapshot.Status.Conditions[0].Type)
}

func TestALeadTimeDoesNotFallWhileItIsWarmingAWindow(t *testing.T) {
	w := play(t, nil)
	assert.Equal(t, 5*time.Minute, w.settle(fileWith(`leadTime: auto, windows: [{start: "12:04", end: "13:00", nodeCount: 5}]`), nodesTake(20*time.Second, 5)))
	assert.Equal(t, 5, w.in.Current)
	assert.Equal(t, time.Minute, w.settle(wait(3*time.Minute)))
	assert.Equal(t, 5, w.in.Current)
}

func TestAForecastsHorizonCoversTheLeadTimeAndSeldomMoves(t *testing.T) {
	w := play(t, nil)
	horizons := map[time.Duration]bool{}
	for seconds := 10; seconds < 4000; seconds += 25 {
		lead := w.settle(fileWith("leadTime: auto"), nodesTake(time.Duration(seconds)*time.Second, 20))
		horizon := Needs(w.state, w.in).Pool.Policy.LeadTime
		assert.GreaterOrEqual(t, horizon, lead)
		horizons[horizon] = true
	}
	assert.Len(t, horizons, 9, "for 60 lead times")
}
