package demand

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand/holidays"
	"github.com/forewarm/forewarm/internal/demand/ics"
	"github.com/forewarm/forewarm/scheduler"
)

const calendarDay = 24 * time.Hour

// calendarUnion is a calendar's dates, holidays and events together.
type calendarUnion struct {
	definition *config.Calendar
	// events is nil if there is no document, or none has loaded.
	events scheduler.EventCalendar
}

func (u *calendarUnion) Intervals(span scheduler.Interval, zone *time.Location) []scheduler.Interval {
	if u.events == nil {
		return u.days(span, zone)
	}
	return append(u.events.Intervals(span, zone), u.days(span, zone)...)
}

func (u *calendarUnion) Events(span scheduler.Interval, zone *time.Location, pattern *regexp.Regexp) (found []scheduler.Event) {
	if u.events != nil {
		found = u.events.Events(span, zone, pattern)
	}
	for _, day := range u.days(span, zone) {
		found = append(found, scheduler.Event{Interval: day})
	}
	return found
}

func (u *calendarUnion) KnowsCounts(pattern *regexp.Regexp) bool {
	return u.events == nil || u.events.KnowsCounts(pattern)
}

// days lists the dates and holidays.
func (u *calendarUnion) days(span scheduler.Interval, zone *time.Location) []scheduler.Interval {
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
	return found
}

// CalendarWarning is a reason why a calendar that has loaded may not do what its user expects.
type CalendarWarning struct{ Message, Fix string }

// CalendarWarnings looks at the calendars from LoadCalendars, as the pools use them within span.
func CalendarWarnings(calendars map[string]scheduler.Calendar, pools []config.Pool, span scheduler.Interval) (warnings []CalendarWarning) {
	const fixPattern = "compare the pattern with the events' text; it is case-sensitive unless it starts with (?i)"
	for _, name := range slices.Sorted(maps.Keys(calendars)) {
		warn := func(message, fix string) {
			if message != "" {
				warnings = append(warnings, CalendarWarning{"calendar " + name + ": " + message, fix})
			}
		}
		union, ok := calendars[name].(*calendarUnion)
		if !ok {
			continue
		}
		warn(holidays.Warning(union.definition.Country, union.definition.Region, span.Start.Year(), span.End.Add(-time.Second).Year()),
			"add the announced days under dates, or use an official ics")
		events, ok := union.events.(*ics.Events)
		if !ok {
			continue
		}
		if err := events.Prepare(span); err != nil {
			warn(err.Error(), "look at a nearer time")
		}
		warn(events.Unmatched(), fixPattern)
		for _, pool := range pools {
			for _, p := range countPatternsOf(pool) {
				if p.calendar == name && !events.HasCount(p.pattern) {
					warn(fmt.Sprintf("the nodeCountPattern of window %q in pool %s matches no event", p.window, pool.Name), fixPattern)
				}
			}
		}
	}
	return warnings
}
