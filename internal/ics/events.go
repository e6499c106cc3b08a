// Package ics reads iCalendar documents, and lists when their events take place.
package ics

import (
	"fmt"
	"sync"
	"time"

	"github.com/forewarm/forewarm/scheduler"
)

const (
	day = 24 * time.Hour
	// maxPerYear bounds the memory that one document can take.
	maxPerYear = 100_000
)

// Events is the usable events of one document. Recurrences have no end, so they are written out a year at a time.
type Events struct {
	events []*event
	// Skipped names the events that were left out.
	Skipped error
	years   sync.Map
}

// Prepare writes out the years that a pass will ask about, so that no pass waits for it.
func (e *Events) Prepare(now time.Time) error {
	for year := now.Year() - 1; year <= now.Year()+2; year++ {
		if len(e.in(year)) > maxPerYear {
			return fmt.Errorf("it has more than %d occurrences in %d; narrow it with match", maxPerYear, year)
		}
	}
	return nil
}

func (e *Events) in(year int) []occurrence {
	if len(e.events) == 0 {
		return nil
	}
	if known, ok := e.years.Load(year); ok {
		return known.([]occurrence)
	}
	first := time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)
	var all []occurrence
	for _, event := range e.events {
		if len(all) <= maxPerYear {
			all = append(all, event.occurrences(scheduler.Interval{Start: first, End: first.AddDate(1, 0, 0)})...)
		}
	}
	e.years.Store(year, all)
	return all
}

// occurrence lasts for wallLength on the wall clock, and then for elapsed.
type occurrence struct {
	start               wallTime
	wallLength, elapsed time.Duration
}

func (o occurrence) touches(wall scheduler.Interval) bool {
	return o.start.wall.Before(wall.End) && o.start.wall.Add(o.wallLength).Add(o.elapsed).After(wall.Start)
}

func (o occurrence) interval(zone *time.Location) scheduler.Interval {
	if o.start.zone != nil {
		zone = o.start.zone
	}
	interval := scheduler.WallInterval(o.start.wall, o.start.wall.Add(o.wallLength), zone)
	interval.End = interval.End.Add(o.elapsed)
	return interval
}

// Len is the number of events.
func (e *Events) Len() int { return len(e.events) }

// Intervals makes Events a scheduler.Calendar.
func (e *Events) Intervals(span scheduler.Interval, zone *time.Location) []scheduler.Interval {
	// A day at each end covers the difference between an instant and any zone's wall clock.
	near := scheduler.Interval{Start: span.Start.UTC().Add(-day), End: span.End.UTC().Add(day)}
	var found []scheduler.Interval
	for year := near.Start.Year(); year <= near.End.Year(); year++ {
		for _, occurrence := range e.in(year) {
			// One that spans New Year is listed under both years.
			counted := year > near.Start.Year() && occurrence.start.wall.Year() < year
			if !counted && occurrence.touches(near) {
				found = append(found, occurrence.interval(zone))
			}
		}
	}
	return found
}
