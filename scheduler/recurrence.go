package scheduler

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"
	_ "time/tzdata" // the image holds no zone files
)

// Recurrence says when a window is open. It is a Weekly, a Once, an OnCalendar, or comes from ParseCron.
type Recurrence interface {
	// occurrences returns at least those that overlap span.
	occurrences(span Interval, zone *time.Location, calendars map[string]Calendar) []Interval
}

// Weekly opens on some days of every week.
type Weekly struct {
	// Days is indexed by time.Weekday, and holds the days on which an occurrence starts.
	Days [7]bool
	// Start and End are wall-clock times counted from the start day's midnight: 06:00 of the next day is 30h.
	Start, End time.Duration
	// Duration, if set, is elapsed time and replaces End.
	Duration time.Duration
}

func (w Weekly) occurrences(span Interval, zone *time.Location, _ map[string]Calendar) []Interval {
	var found []Interval
	for midnight := range startDays(span, max(w.End, w.Start+w.Duration)) {
		switch {
		case !w.Days[midnight.Weekday()]:
		case w.Duration > 0:
			start := instant(midnight.Add(w.Start), zone)
			found = append(found, Interval{start, start.Add(w.Duration)})
		default:
			found = append(found, WallInterval(midnight.Add(w.Start), midnight.Add(w.End), zone))
		}
	}
	return found
}

// Once opens for a single interval.
type Once Interval

func (o Once) occurrences(Interval, *time.Location, map[string]Calendar) []Interval {
	return []Interval{Interval(o)}
}

// OnCalendar opens for each interval of the named calendar.
type OnCalendar string

func (c OnCalendar) occurrences(span Interval, zone *time.Location, calendars map[string]Calendar) []Interval {
	return intervalsOf([]string{string(c)}, span, zone, calendars)
}

// openings returns when the window is open within span, sorted and merged.
func (w Window) openings(span Interval, poolZone *time.Location, calendars map[string]Calendar) []Interval {
	zone := cmp.Or(w.Location, poolZone)
	if cron, ok := w.When.(cronRecurrence); ok {
		return cron.openings(span, zone, w.admits(Interval{span.Start.Add(-cron.duration), span.End}, zone, calendars))
	}
	return merged(w.occurrences(span, zone, calendars))
}

// occurrences are those of When that are admitted.
func (w Window) occurrences(span Interval, zone *time.Location, calendars map[string]Calendar) []Interval {
	return admitted(w, w.When.occurrences(span, zone, calendars), func(i Interval) Interval { return i }, span, zone, calendars)
}

// admitted keeps, in place, the occurrences that overlap span and pass the window's Except and During.
func admitted[T any](w Window, all []T, intervalOf func(T) Interval, span Interval, zone *time.Location, calendars map[string]Calendar) []T {
	starts := Interval{span.End, span.End}
	all = slices.DeleteFunc(all, func(occurrence T) bool {
		i := intervalOf(occurrence)
		if !i.overlaps(span) || !i.End.After(i.Start) {
			return true
		}
		if i.Start.Before(starts.Start) {
			starts.Start = i.Start
		}
		return false
	})
	if len(all) == 0 || len(w.Except)+len(w.During) == 0 {
		return all
	}
	// An event may have begun centuries ago, and no calendar should be worked out that far back.
	if limit := span.Start.Add(-2 * 366 * day); starts.Start.Before(limit) {
		starts.Start = limit
	}
	admits := w.admits(starts, zone, calendars)
	return slices.DeleteFunc(all, func(occurrence T) bool { return !admits(intervalOf(occurrence).Start) })
}

// admits tests a start within starts against the window's Except and During.
func (w Window) admits(starts Interval, zone *time.Location, calendars map[string]Calendar) func(time.Time) bool {
	except := merged(intervalsOf(w.Except, starts, zone, calendars))
	during := merged(intervalsOf(w.During, starts, zone, calendars))
	return func(start time.Time) bool {
		return !inside(except, start) && (len(w.During) == 0 || inside(during, start))
	}
}

// intervalsOf reads a calendar that has not loaded as empty; Decide makes up for that.
func intervalsOf(names []string, span Interval, zone *time.Location, calendars map[string]Calendar) []Interval {
	var all []Interval
	for _, name := range names {
		if calendar := calendars[name]; calendar != nil {
			all = append(all, calendar.Intervals(span, zone)...)
		}
	}
	return all
}

func byStart(a, b Interval) int { return a.Start.Compare(b.Start) }
func byEnd(a, b Interval) int   { return a.End.Compare(b.End) }

// merged sorts intervals and joins those that touch, in place.
func merged(intervals []Interval) []Interval {
	slices.SortFunc(intervals, byStart)
	joined := intervals[:0]
	for _, next := range intervals {
		last := len(joined) - 1
		switch {
		case last < 0 || next.Start.After(joined[last].End):
			joined = append(joined, next)
		case next.End.After(joined[last].End):
			joined[last].End = next.End
		}
	}
	return joined
}

func inside(disjoint []Interval, t time.Time) bool {
	i := sort.Search(len(disjoint), func(i int) bool { return disjoint[i].End.After(t) })
	return i < len(disjoint) && !disjoint[i].Start.After(t)
}

const day = 24 * time.Hour

// WallInterval turns two wall-clock readings, carried in UTC values, into instants in zone.
//
// As in RFC 5545, a reading that a clock change skips takes the offset before the change, and a repeated
// one is its first occurrence. If that leaves the end at or before the start, the written length is kept.
func WallInterval(start, end time.Time, zone *time.Location) Interval {
	interval := Interval{instant(start, zone), instant(end, zone)}
	if !interval.End.After(interval.Start) {
		interval.End = interval.Start.Add(end.Sub(start))
	}
	return interval
}

// instant does not use time.Date, which leaves skipped and repeated readings unspecified.
func instant(wall time.Time, zone *time.Location) time.Time {
	before, after := offset(wall.Add(-day), zone), offset(wall.Add(day), zone)
	first, second := wall.Add(-before), wall.Add(-after)
	if before != after && offset(first, zone) != before && offset(second, zone) == after {
		return second
	}
	return first
}

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// startDays yields the wall-clock midnight of every day on which an occurrence that lasts up to reach
// could start and still overlap span. A day's margin at each end covers any zone's offset.
func startDays(span Interval, reach time.Duration) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		last := span.End.Add(day)
		for midnight := span.Start.UTC().Add(-reach - day).Truncate(day); midnight.Before(last); midnight = midnight.Add(day) {
			if !yield(midnight) {
				return
			}
		}
	}
}
