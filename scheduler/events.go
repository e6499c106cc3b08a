package scheduler

import (
	"cmp"
	"container/heap"
	"regexp"
	"slices"
	"time"
)

// Event is an interval of a calendar, with the count that its text gives.
type Event struct {
	Interval
	Count    int
	HasCount bool
}

// EventCalendar is a Calendar whose intervals may carry counts. Those of any other Calendar have none.
type EventCalendar interface {
	Calendar
	// Events is Intervals, with the count that the pattern's one group finds in each. The caller may change the result.
	Events(span Interval, zone *time.Location, pattern *regexp.Regexp) []Event
	// KnowsCounts is false if the pattern cannot be applied, as in a stored copy that was made without it.
	KnowsCounts(pattern *regexp.Regexp) bool
}

// stretch is a time during which a window is open with one value.
type stretch struct {
	Interval
	value int
}

// setBy reports whether a window bears on the timeline.
func (t timeline) setBy(w Window) bool {
	return t.figure(w) != nil || t.name == "nodeCount" && w.NodeCountPattern != nil
}

// stretches gives a window's values within span. They are in order, and do not overlap.
func (t timeline) stretches(w Window, span Interval) []stretch {
	if !t.setBy(w) {
		return nil
	}
	name, onCalendar := w.When.(OnCalendar)
	if !onCalendar || w.NodeCountPattern == nil && !w.SumOverlaps {
		openings := w.openings(span, t.policy.zone(), t.calendars)
		if len(openings) == 0 || t.figure(w) == nil {
			return nil
		}
		found := make([]stretch, len(openings))
		for i, opening := range openings {
			found[i] = stretch{opening, *t.figure(w)}
		}
		return found
	}

	zone := cmp.Or(w.Location, t.policy.zone())
	events := eventsOf(t.calendars[string(name)], span, zone, w.NodeCountPattern)
	events = slices.DeleteFunc(events, func(e Event) bool { return w.NodeCountPattern != nil && !e.HasCount && w.NodeCount == nil })
	events = admitted(w, events, func(e Event) Interval { return e.Interval }, span, zone, t.calendars)
	for i, event := range events {
		if !event.HasCount || t.name != "nodeCount" {
			events[i].Count = *t.figure(w)
		}
	}
	// A cap is not a need, so caps do not add up.
	return flatten(events, w.SumOverlaps && t.name != "maxNodeCount")
}

func eventsOf(calendar Calendar, span Interval, zone *time.Location, pattern *regexp.Regexp) []Event {
	if partial, ok := calendar.(PartialCalendar); ok {
		calendar = partial.Calendar
	}
	if calendar == nil {
		return nil
	}
	if counted, ok := calendar.(EventCalendar); ok && pattern != nil {
		return counted.Events(span, zone, pattern)
	}
	intervals := calendar.Intervals(span, zone)
	events := make([]Event, len(intervals))
	for i, interval := range intervals {
		events[i].Interval = interval
	}
	return events
}

// lacksCounts reports whether a window needs counts that its calendar cannot give.
func (w Window) lacksCounts(name string, calendar Calendar) bool {
	counted, ok := calendar.(EventCalendar)
	on, _ := w.When.(OnCalendar)
	return ok && string(on) == name && w.NodeCountPattern != nil && !counted.KnowsCounts(w.NodeCountPattern)
}

// flatten gives the sum, or the highest, of the events under way at each instant.
func flatten(events []Event, sum bool) []stretch {
	slices.SortFunc(events, func(a, b Event) int { return a.Start.Compare(b.Start) })
	// The first of open is the next that matters when it ends: for a sum the earliest, and otherwise the highest.
	open := &eventHeap{less: func(a, b *Event) bool { return a.Count > b.Count }}
	if sum {
		open.less = func(a, b *Event) bool { return a.End.Before(b.End) }
	}
	var found []stretch
	var at time.Time
	for total := 0; len(events)+open.Len() > 0; {
		if open.Len() == 0 {
			at = events[0].Start
		}
		for ; len(events) > 0 && !events[0].Start.After(at); events = events[1:] {
			total += events[0].Count
			heap.Push(open, &events[0])
		}
		next := stretch{Interval{at, open.events[0].End}, open.events[0].Count}
		if sum {
			next.value = total
		}
		if len(events) > 0 && events[0].Start.Before(next.End) {
			next.End = events[0].Start
		}
		if last := len(found) - 1; last >= 0 && found[last].value == next.value && found[last].End.Equal(at) {
			found[last].End = next.End
		} else {
			found = append(found, next)
		}
		for at = next.End; open.Len() > 0 && !open.events[0].End.After(at); {
			total -= heap.Pop(open).(*Event).Count
		}
	}
	return found
}

// eventHeap is a heap.Interface.
type eventHeap struct {
	events []*Event
	less   func(a, b *Event) bool
}

func (h *eventHeap) Len() int           { return len(h.events) }
func (h *eventHeap) Less(i, j int) bool { return h.less(h.events[i], h.events[j]) }
func (h *eventHeap) Swap(i, j int)      { h.events[i], h.events[j] = h.events[j], h.events[i] }
func (h *eventHeap) Push(event any)     { h.events = append(h.events, event.(*Event)) }

func (h *eventHeap) Pop() any {
	last := h.events[len(h.events)-1]
	h.events = h.events[:len(h.events)-1]
	return last
}
