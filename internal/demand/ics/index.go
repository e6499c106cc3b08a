package ics

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/forewarm/forewarm/scheduler"
)

// entry is an occurrence with as much worked out as can be without the zone of whoever asks.
type entry struct {
	// start is an instant, or a wall-clock reading if the entry is floating.
	start       seconds
	length      length
	lastInstant seconds
	// latestEnd is the latest end of this entry and those before it in its index.
	latestEnd seconds
	text      int32
	floating  bool
	// carriedOver marks an entry that the year before lists too.
	carriedOver bool
}

func newEntry(o occurrence, text int32, year int) entry {
	e := entry{start: o.start.wall, length: o.length, lastInstant: o.lastInstant, text: text, floating: true, carriedOver: o.start.wall < newYear(year)}
	if o.start.zone != nil {
		interval, _ := e.interval(o.start.zone) // only a floating occurrence has a lastInstant that matters
		e.start, e.floating, e.lastInstant = interval.Start.Unix(), false, 0
		e.length = length{elapsed: interval.End.Unix() - e.start}
	}
	return e
}

func (e *entry) interval(zone *time.Location) (interval scheduler.Interval, takesPlace bool) {
	if !e.floating {
		return scheduler.Interval{Start: asTime(e.start), End: asTime(e.start + e.length.elapsed)}, true
	}
	interval = scheduler.WallInterval(asTime(e.start), asTime(e.start+e.length.wall), zone)
	interval.End = asTime(interval.End.Unix() + e.length.elapsed)
	return interval, e.lastInstant == 0 || interval.Start.Unix() <= e.lastInstant
}

// index is entries in order of their start.
type index []entry

func newIndex(entries []entry) index {
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.start, b.start) })
	latest := -never
	for i, e := range entries {
		latest = max(latest, e.start+e.length.total())
		entries[i].latestEnd = latest
	}
	return entries
}

// each visits the entries that overlap span in some zone.
func (x index) each(span scheduler.Interval, visit func(*entry)) {
	from, until := nearby(span)
	for i := sort.Search(len(x), func(i int) bool { return x[i].latestEnd > from }); i < len(x) && x[i].start < until; i++ {
		start, end := x[i].start, x[i].start+x[i].length.total()
		if x[i].floating && end > from || end > span.Start.Unix() && start <= span.End.Unix() {
			visit(&x[i])
		}
	}
}

// nearby adds a day at each end, which covers the difference between an instant and any zone's wall clock.
func nearby(span scheduler.Interval) (from, until seconds) {
	return span.Start.Unix() - day, span.End.Unix() + day
}

// walk visits at least the entries that overlap a span in any zone.
type walk func(scheduler.Interval, func(*entry))

func collect[T any](each walk, span scheduler.Interval, zone *time.Location, build func(*entry, scheduler.Interval) T) []T {
	size := 0
	each(span, func(*entry) { size++ })
	found := make([]T, 0, size)
	each(span, func(e *entry) {
		if interval, ok := e.interval(zone); ok {
			found = append(found, build(e, interval))
		}
	})
	return found
}

func intervalsOf(each walk, span scheduler.Interval, zone *time.Location) []scheduler.Interval {
	return collect(each, span, zone, func(_ *entry, interval scheduler.Interval) scheduler.Interval { return interval })
}

func eventsOf(each walk, span scheduler.Interval, zone *time.Location, counts []int32) []scheduler.Event {
	return collect(each, span, zone, func(e *entry, interval scheduler.Interval) scheduler.Event {
		if counts == nil || counts[e.text] == noCount {
			return scheduler.Event{Interval: interval}
		}
		return scheduler.Event{Interval: interval, Count: int(counts[e.text]), HasCount: true}
	})
}
