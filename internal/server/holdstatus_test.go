package server

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// decided is the snapshot that a pass at noon would publish.
func decided(pool *snapshot.Pool) *snapshot.Pool {
	pool.At = noon
	for i := range pool.Record.Holds {
		hold := &pool.Record.Holds[i]
		hold.ID, hold.ExpiresAt = fmt.Sprint(i), noon.Add(day)
		pool.Inputs.Holds = append(pool.Inputs.Holds, scheduler.Hold{
			ID: hold.ID, NodeCount: hold.NodeCount, Floor: hold.Floor, Interval: scheduler.Interval{Start: hold.StartAt, End: hold.ExpiresAt},
		})
	}
	pool.Decision = pool.DecideAt(noon)
	return pool
}

func TestHoldsShareTheCapAndTheWarmPlaceholders(t *testing.T) {
	spare := func(counts ...int) (holds []store.Hold) {
		for _, count := range counts {
			holds = append(holds, store.Hold{NodeCount: count})
		}
		return holds
	}
	floors := func(counts ...int) (holds []store.Hold) {
		for _, count := range counts {
			holds = append(holds, store.Hold{Floor: count})
		}
		return holds
	}
	pods := func(all, unplaced int) func(*snapshot.Pool, *snapshot.Daemon) {
		return func(p *snapshot.Pool, _ *snapshot.Daemon) {
			p.Inputs.RealPods, p.UnplacedPods = map[string]int{"": all}, map[string]int{"": unplaced}
		}
	}
	for name, c := range map[string]struct {
		holds  []store.Hold
		warm   int
		adjust func(*snapshot.Pool, *snapshot.Daemon)
		want   []string // state warm/granted/wanted
	}{
		"no two count the same placeholder": {holds: spare(5, 5), warm: 7, want: []string{"ready 5/5/5", "warming 2/5/5"}},
		"the cap cuts the newest":           {holds: spare(8, 4, 1), warm: 10, want: []string{"ready 8/8/8", "capped 2/2/4", "capped 0/0/1"}},
		"a cut hold is never ready":         {holds: spare(12), warm: 12, want: []string{"capped 10/10/12"}},
		"a future hold takes nothing yet, though the pool is warm": {
			holds: []store.Hold{{NodeCount: 7, StartAt: noon.Add(time.Hour)}, {NodeCount: 5}}, warm: 10, want: []string{"scheduled 0/7/7", "ready 5/5/5"},
		},
		"a future hold foresees its cut": {
			holds: []store.Hold{{NodeCount: 5}, {NodeCount: 7, StartAt: noon.Add(time.Hour)}}, want: []string{"warming 0/5/5", "scheduled 0/5/7"},
		},
		"real pods count toward a floor": {
			holds: []store.Hold{{Floor: 10}}, warm: 4, want: []string{"ready 4/4/4"},
			adjust: func(p *snapshot.Pool, _ *snapshot.Daemon) { p.Inputs.RealPods = map[string]int{"": 6} },
		},
		"a floor is not ready on pods that have no node":   {holds: floors(4), adjust: pods(4, 4), want: []string{"warming 0/0/0"}},
		"nor with its placeholders warm":                   {holds: floors(10), warm: 4, adjust: pods(6, 1), want: []string{"warming 4/4/4"}},
		"pods beyond the floor may wait":                   {holds: floors(4), adjust: pods(9, 5), want: []string{"ready 0/0/0"}},
		"no two floors count the same pod that has a node": {holds: floors(4, 4), adjust: pods(8, 3), want: []string{"ready 0/0/0", "warming 0/0/0"}},
		"a spare hold does not wait for real pods":         {holds: spare(1), warm: 1, adjust: pods(4, 4), want: []string{"ready 1/1/1"}},
		"a suspended pool grants nothing": {
			holds: spare(1), warm: 1, want: []string{"capped 0/0/1"},
			adjust: func(p *snapshot.Pool, _ *snapshot.Daemon) { p.Config.Policy.Suspended = true },
		},
		"nor does one with no placeholders": {
			holds: spare(1), want: []string{"capped 0/0/1"},
			adjust: func(p *snapshot.Pool, _ *snapshot.Daemon) { p.Config.Spec.DisablePlaceholders = true },
		},
		"a frozen pool promises nothing": {
			holds: spare(1), warm: 1, want: []string{"unknown ?/?/1"},
			adjust: func(p *snapshot.Pool, _ *snapshot.Daemon) { p.Frozen = true },
		},
		"pods that cannot be seen are not zero": {
			holds: spare(1), want: []string{"unknown ?/1/1"},
			adjust: func(p *snapshot.Pool, _ *snapshot.Daemon) { p.Status.Known = false },
		},
		"an old figure is not trusted": {
			holds: spare(1), warm: 1, want: []string{"unknown ?/1/1"},
			adjust: func(_ *snapshot.Pool, d *snapshot.Daemon) { d.ClusterError = errors.New("down") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			pool, request := &snapshot.Pool{Record: store.Record{Holds: c.holds}}, &call{now: noon}
			pool.Config.Policy.MaxNodeCount, pool.Status.Known, pool.Status.Warm = new(10), true, c.warm
			if c.adjust != nil {
				c.adjust(pool, &request.daemon)
			}
			figure := func(n *int) string {
				if n == nil {
					return "?"
				}
				return fmt.Sprint(*n)
			}
			var got []string
			for _, hold := range holdsOf(request, decided(pool)) {
				got = append(got, fmt.Sprintf("%s %s/%s/%d", hold.State, figure(hold.Warm), figure(hold.Granted), hold.Wanted))
				assert.Equal(t, hold.State == "ready", hold.Ready)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestOneAnswerForeseesOnlySoManyStarts(t *testing.T) {
	pool := &snapshot.Pool{}
	for i := range mostHolds - 1 {
		pool.Record.Holds = append(pool.Record.Holds, store.Hold{NodeCount: 1, StartAt: noon.Add(time.Duration(1+i) * time.Minute)})
	}
	pool.Record.Holds = append(pool.Record.Holds, store.Hold{NodeCount: 1})
	shown := holdsOf(&call{now: noon}, decided(pool))
	assert.NotNil(t, shown[0].Granted)
	assert.Nil(t, shown[500].Granted)
	assert.EqualValues(t, "scheduled", shown[500].State)
	assert.NotNil(t, shown[mostHolds-1].Granted, "a hold in force always has its share")
	assert.Equal(t, new(0), holdOf(&call{}, pool, sharesOf(pool), pool.Record.Holds[500]).Granted, "and so has one that is asked for alone")
}
