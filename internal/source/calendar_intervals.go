package source

import (
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/holidays"
	"github.com/forewarm/forewarm/internal/ics"
	"github.com/forewarm/forewarm/scheduler"
)

const calendarDay = 24 * time.Hour

// calendarUnion is a calendar's dates, holidays and events together.
type calendarUnion struct {
	definition *config.Calendar
	events     *ics.Events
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
	return append(found, u.events.Intervals(span, zone)...)
}
