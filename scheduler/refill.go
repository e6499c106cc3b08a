package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// spentWindow is the present occurrence of a window that does not refill.
type spentWindow struct {
	name string
	Interval
	// finished is the part of its floor that pods have used and left.
	finished int
}

// lessFinished lowers the floor of each window that does not refill, for its present occurrence alone.
// Later occurrences keep their floor, and so their lead time.
func (p *pass) lessFinished(floor timeline) (timeline, []spentWindow) {
	var windows []Window
	var spent []spentWindow
	// taken keeps windows that add up from each subtracting the same pods.
	taken := 0
	for _, adds := range []bool{false, true} {
		for _, window := range floor.policy.Windows {
			if window.Add != adds || window.Floor == nil {
				continue
			}
			occurrence, finished := p.finishedIn(window)
			if adds {
				finished -= taken
			}
			if finished = min(finished, *window.Floor); finished <= 0 {
				windows = append(windows, window)
				continue
			}
			if adds {
				taken += finished
			} else {
				taken = max(taken, finished)
			}
			present := Window{Name: window.Name, When: Once(occurrence), Floor: new(*window.Floor - finished), Priority: window.Priority, Add: adds}
			window.When = StartingAfter(window.When, p.now)
			windows, spent = append(windows, present, window), append(spent, spentWindow{window.Name, occurrence, finished})
		}
	}
	if len(spent) > 0 {
		floor.policy.Windows = windows
	}
	return floor, spent
}

// finishedIn gives a window's latest occurrence that is open or kept by the delay,
// and how far the real pods have fallen from their peak since it began.
func (p *pass) finishedIn(window Window) (Interval, int) {
	if !window.NoRefill {
		return Interval{}, 0
	}
	span, zone := Interval{p.now.Add(-p.policy.ScaleDownDelay), p.now.Add(time.Nanosecond)}, cmp.Or(window.Location, p.policy.zone())
	open := window.occurrences(span, zone, p.inputs.Calendars)
	if len(open) == 0 {
		return Interval{}, 0
	}
	// An earlier occurrence may outlast it.
	latest := Interval{slices.MaxFunc(open, byStart).Start, slices.MaxFunc(open, byEnd).End}
	running := p.inputs.RealPods[""]
	return latest, p.mostPods(fmt.Sprintf("window/%d %s", latest.Start.Unix(), window.Name), running) - running
}

// finishedAt is how much lessFinished has taken off a point's value.
func finishedAt(at point, spent []spentWindow) (finished int) {
	for _, window := range spent {
		if at.phase != ramping && window.overlaps(at.cause.Interval) && slices.Contains(at.cause.windows, window.name) {
			finished += window.finished
		}
	}
	return finished
}

// StartingAfter is a Recurrence less the occurrences that have begun by an instant.
func StartingAfter(when Recurrence, instant time.Time) Recurrence {
	return startingAfter{when, instant}
}

type startingAfter struct {
	Recurrence
	instant time.Time
}

func (s startingAfter) occurrences(span Interval, zone *time.Location, calendars map[string]Calendar) []Interval {
	return slices.DeleteFunc(s.Recurrence.occurrences(span, zone, calendars), func(i Interval) bool { return !i.Start.After(s.instant) })
}
