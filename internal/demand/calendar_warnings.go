package demand

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand/holidays"
	"github.com/forewarm/forewarm/internal/demand/ics"
	"github.com/forewarm/forewarm/scheduler"
)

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
