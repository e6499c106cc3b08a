package source

import (
	"fmt"
	"sync"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/holidays"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	calendarDay = 24 * time.Hour
	// icsMaxPerYear bounds the memory that one document can take.
	icsMaxPerYear = 100_000
)

// calendarUnion is a calendar's dates, holidays and events together.
type calendarUnion struct {
	definition *config.Calendar
	events     *icsEvents
}

func (u *calendarUnion) Intervals(span scheduler.Interval, zone *time.Location) []scheduler.Interval {
	// A day at each end covers the difference between an instant and any zone's wall clock.
	near := scheduler.Interval{Start: span.Start.UTC().Add(-calendarDay), End: span.End.UTC().Add(calendarDay)}
	var found []scheduler.Interval
	addDays := func(start, end time.Time) {
		if start.Before(near.End) && end.After(near.Start) {
			found = append(found, scheduler.WallInterval(start, end, zone))
		}
	}
	for _, dates := range u.definition.Dates {
		addDays(dates.Start, dates.End)
	}
	// The day off for a New Year holiday may fall in the year next to it.
	for year := near.Start.AddDate(0, 0, -7).Year(); year <= near.End.AddDate(0, 0, 7).Year(); year++ {
		for _, day := range holidays.Days(u.definition.Country, u.definition.Region, year) {
			addDays(day, day.Add(calendarDay))
		}
	}
	for year := near.Start.Year(); year <= near.End.Year(); year++ {
		for _, occurrence := range u.events.in(year) {
			// One that spans New Year is listed under both years.
			counted := year > near.Start.Year() && occurrence.start.wall.Year() < year
			if !counted && occurrence.touches(near) {
				found = append(found, occurrence.interval(zone))
			}
		}
	}
	return found
}

// icsEvents is the usable events of one document. Recurrences have no end, so they are written out a year at a time.
type icsEvents struct {
	events []*icsEvent
	// skipped names the events that were left out.
	skipped error
	years   sync.Map
}

// prepare writes out the years that a pass will ask about, so that no pass waits for it.
func (e *icsEvents) prepare(now time.Time) error {
	for year := now.Year() - 1; year <= now.Year()+2; year++ {
		if len(e.in(year)) > icsMaxPerYear {
			return fmt.Errorf("it has more than %d occurrences in %d; narrow it with match", icsMaxPerYear, year)
		}
	}
	return nil
}

func (e *icsEvents) in(year int) []icsOccurrence {
	if len(e.events) == 0 {
		return nil
	}
	if known, ok := e.years.Load(year); ok {
		return known.([]icsOccurrence)
	}
	first := time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)
	var all []icsOccurrence
	for _, event := range e.events {
		if len(all) <= icsMaxPerYear {
			all = append(all, event.occurrences(scheduler.Interval{Start: first, End: first.AddDate(1, 0, 0)})...)
		}
	}
	e.years.Store(year, all)
	return all
}

// icsOccurrence lasts for wallLength on the wall clock, and then for elapsed.
type icsOccurrence struct {
	start               icsTime
	wallLength, elapsed time.Duration
}

func (o icsOccurrence) touches(wall scheduler.Interval) bool {
	return o.start.wall.Before(wall.End) && o.start.wall.Add(o.wallLength).Add(o.elapsed).After(wall.Start)
}

func (o icsOccurrence) interval(zone *time.Location) scheduler.Interval {
	if o.start.zone != nil {
		zone = o.start.zone
	}
	interval := scheduler.WallInterval(o.start.wall, o.start.wall.Add(o.wallLength), zone)
	interval.End = interval.End.Add(o.elapsed)
	return interval
}
