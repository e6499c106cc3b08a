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

func TestACalendarThatCannotGiveCountsIsMissing(t *testing.T) {
	policy := scheduler.Policy{Windows: []scheduler.Window{{When: scheduler.OnCalendar("c"), NodeCountPattern: regexp.MustCompile(`gpu (\d)`)}}}
	assert.Equal(t, []string{"c"}, policy.MissingCalendars(map[string]scheduler.Calendar{"c": eventList{}}))
}

func TestWhileACalendarIsMissing(t *testing.T) {
	on := func(edit func(*scheduler.Window)) []scheduler.Window {
		return []scheduler.Window{with(scheduler.Window{When: scheduler.OnCalendar("c")}, edit)}
	}
	opens := scheduler.Policy{Windows: on(func(w *scheduler.Window) { w.NodeCount = new(12) })}
	lowers := scheduler.Policy{NodeCount: 10, Windows: on(func(w *scheduler.Window) { w.NodeCount = new(0) })}
	caps := scheduler.Policy{NodeCount: 10, Windows: on(func(w *scheduler.Window) { w.MaxNodeCount = new(2) })}
	lowered := opens
	lowered.MaxNodeCount = new(3)
	hold := []scheduler.Hold{{ID: "h", NodeCount: 6, Interval: scheduler.Interval{End: monday.Add(time.Hour)}}}
	for name, c := range map[string]struct {
		policy          scheduler.Policy
		current         int
		holdsAtFirst    []scheduler.Hold
		want, onceStale int
	}{
		"an open window stays open":                           {opens, 12, nil, 12, 0},
		"a released hold goes":                                {opens, 6, hold, 0, 0},
		"a released hold leaves the window that was above it": {opens, 12, hold, 12, 0},
		"no more is kept than a window could ask for":         {opens, 40, nil, 12, 0},
		"a lowered cap applies":                               {lowered, 12, nil, 3, 0},
		"a window that lowers the count stays open":           {lowers, 0, nil, 0, 10},
		"a window that lowers the count stays shut":           {lowers, 10, nil, 10, 10},
		"a window that lowers the cap stays open":             {caps, 2, nil, 2, 10},
		"a window that lowers the cap stays shut":             {caps, 10, nil, 10, 10},
	} {
		t.Run(name, func(t *testing.T) {
			decision, memory := scheduler.Decide(c.policy, monday, scheduler.Inputs{Current: c.current, Holds: c.holdsAtFirst}, scheduler.Memory{})
			decision, memory = scheduler.Decide(c.policy, monday.Add(time.Minute), scheduler.Inputs{Current: decision.Count}, memory)
			assert.Equal(t, c.want, decision.Count)
			decision, _ = scheduler.Decide(c.policy, monday.Add(15*time.Minute), scheduler.Inputs{Current: decision.Count}, memory)
			assert.Equal(t, c.onceStale, decision.Count)
		})
	}
}

func cronPolicy(t testing.TB, expression string) scheduler.Policy {
	when, err := scheduler.ParseCron(expression, time.Minute)
	require.NoError(t, err)
	return scheduler.Policy{Location: zone("America/Chicago"), Windows: []scheduler.Window{{When: when, NodeCount: new(1)}}}
}

func TestACronForEveryHourMatchesInBothOfARepeatedHour(t *testing.T) {
	// 01:00 comes at 06:00 and again at 07:00 UTC.
	night := scheduler.Interval{Start: utc("2027-11-07 06:00"), End: utc("2027-11-07 08:00")}
	for expression, want := range map[string][]string{"* * * * *": {"06:00"}, "20 * * * *": {"06:20", "07:20"}, "@hourly": {"06:00", "07:00"}, "20 1 * * *": {"06:20"}} {
		var starts []string
		steps := scheduler.Plan(cronPolicy(t, expression), night, nil)
		for _, step := range steps {
			if step.NodeCount > 0 {
				starts = append(starts, step.At.Format("15:04"))
			}
		}
		assert.Equal(t, want, starts, expression)
		assert.Equal(t, expression == "* * * * *", len(steps) == 1, expression)
	}
}

func TestCronPointsToACalendarForDaysThatItCannotName(t *testing.T) {
	for _, expression := range []string{"0 0 L * *", "0 0 LW * *", "0 0 15W * *", "0 0 * * 5L", "0 0 * * fri#2"} {
		_, err := scheduler.ParseCron(expression, time.Hour)
		assert.ErrorContains(t, err, "RRULE:FREQ=MONTHLY;BYMONTHDAY=-1", expression)
	}
	cronPolicy(t, "0 0 * jul wed")
}

func TestALongPlanIsItsDaysJoined(t *testing.T) {
	policy := cronPolicy(t, "2 18 * * *")
	policy.LeadTime, policy.Ramp, policy.ScaleDownDelay, policy.Windows[0].NodeCount = time.Minute, 10*time.Minute, time.Hour, new(5)
	// Midnight UTC falls within the ramp or the delay, so the pieces of a plan meet there.
	var want []scheduler.Step
	for day := range 100 {
		noon := monday.Add(time.Duration(24*day+12) * time.Hour)
		want = append(want, scheduler.Plan(policy, scheduler.Interval{Start: noon, End: noon.Add(24 * time.Hour)}, nil)[1:]...)
	}
	got := scheduler.Plan(policy, scheduler.Interval{Start: monday, End: monday.Add((100*24 + 12) * time.Hour)}, nil)
	assert.Equal(t, want, slices.DeleteFunc(got, func(step scheduler.Step) bool { return step.At.Before(monday.Add(12 * time.Hour)) }))
}

func BenchmarkPlanOfAnEveryMinuteCron(b *testing.B) {
	for _, duration := range []time.Duration{time.Minute, 30 * time.Second} {
		when, err := scheduler.ParseCron("* * * * *", duration)
		require.NoError(b, err)
		policy := scheduler.Policy{LeadTime: 5 * time.Minute, Windows: []scheduler.Window{{When: when, NodeCount: new(1)}}}
		b.Run(duration.String(), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				scheduler.Plan(policy, scheduler.Interval{Start: monday, End: monday.AddDate(2, 0, 0)}, nil)
			}
		})
	}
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
