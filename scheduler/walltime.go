package scheduler

import (
	"iter"
	"time"
	_ "time/tzdata" // the image holds no zone files
)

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
