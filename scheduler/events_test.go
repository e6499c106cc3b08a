package scheduler_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

type eventList []scheduler.Event

func (l eventList) Intervals(scheduler.Interval, *time.Location) (found []scheduler.Interval) {
	for _, event := range l {
		found = append(found, event.Interval)
	}
	return found
}

func (l eventList) Events(scheduler.Interval, *time.Location, *regexp.Regexp) []scheduler.Event {
	return slices.Clone(l)
}

func (eventList) KnowsCounts(pattern *regexp.Regexp) bool { return pattern == anyNumber }

var anyNumber = regexp.MustCompile(`(\d+)`)

func TestEventCountsAgreeWithAnHourByHourCount(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	hour := func(n int) time.Time { return monday.Add(time.Duration(n) * time.Hour) }
	for range 500 {
		var events eventList
		for range random.IntN(10) {
			start := random.IntN(24) - 2
			events = append(events, scheduler.Event{Interval: scheduler.Interval{Start: hour(start), End: hour(start + random.IntN(8))}, Count: random.IntN(6), HasCount: random.IntN(4) > 0})
		}
		window := scheduler.Window{When: scheduler.OnCalendar("c"), Except: []string{"closed"}, SumOverlaps: random.IntN(2) == 0, NodeCount: new(2), NodeCountPattern: anyNumber}
		if choice := random.IntN(3); choice == 0 {
			window.NodeCount = nil
		} else if choice == 1 {
			window.NodeCountPattern = nil
		}
		calendars := map[string]scheduler.Calendar{"c": events, "closed": fixedCalendar{{Start: hour(5), End: hour(6)}}}
		steps := scheduler.Plan(scheduler.Policy{NodeCount: 1, Windows: []scheduler.Window{window}}, scheduler.Interval{Start: hour(0), End: hour(24)}, calendars)
		for n := range 24 {
			counts, sum := []int{}, 0
			for _, event := range events {
				counted := event.HasCount && window.NodeCountPattern != nil
				if event.Start.After(hour(n)) || !event.End.After(hour(n)) || event.Start.Equal(hour(5)) || !counted && window.NodeCount == nil {
					continue
				}
				if !counted {
					event.Count = 2
				}
				counts, sum = append(counts, event.Count), sum+event.Count
			}
			want := 1
			if len(counts) > 0 {
				if want = slices.Max(counts); window.SumOverlaps {
					want = sum
				}
			}
			for len(steps) > 1 && !steps[1].At.After(hour(n)) {
				steps = steps[1:]
			}
			require.Equal(t, want, steps[0].NodeCount, "hour %d of %v", n, events)
		}
	}
}

func TestOverlappingEventsAddTheirFloorsButNotTheirCaps(t *testing.T) {
	day := scheduler.Interval{Start: monday, End: monday.Add(24 * time.Hour)}
	policy := scheduler.Policy{Windows: []scheduler.Window{{When: scheduler.OnCalendar("c"), SumOverlaps: true, Floor: new(4), MaxNodeCount: new(6)}}}
	step := scheduler.Plan(policy, day, map[string]scheduler.Calendar{"c": fixedCalendar{day, day}})[0]
	assert.Equal(t, []int{8, 6}, []int{step.Floor, step.Count})
}

// spanRecorder is always open, and notes the furthest that it was asked about.
type spanRecorder struct{ furthest *time.Time }

func (r spanRecorder) Intervals(span scheduler.Interval, _ *time.Location) []scheduler.Interval {
	*r.furthest = span.End
	return []scheduler.Interval{span}
}

func TestASteadyCalendarIsReadNoFurtherThanTheNextChange(t *testing.T) {
	policy := cronPolicy(t, "30 * * * *")
	policy.Windows[0].NodeCount, policy.Windows[0].MaxNodeCount = nil, new(50)
	policy.Windows = append(policy.Windows, scheduler.Window{When: scheduler.OnCalendar("c"), NodeCount: new(2)})
	var furthest time.Time
	decision, _ := scheduler.Decide(policy, monday, scheduler.Inputs{Calendars: map[string]scheduler.Calendar{"c": spanRecorder{&furthest}}}, scheduler.Memory{})
	assert.Equal(t, monday.Add(30*time.Minute), decision.NextChange)
	assert.Equal(t, monday.Add(time.Hour), furthest)
}
