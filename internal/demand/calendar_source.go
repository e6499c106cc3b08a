package demand

import (
	"time"

	"github.com/forewarm/forewarm/internal/condition"
)

// calendarSource reads the file's calendars, which are loaded whether or not a pool uses them, and a WarmPool's own.
type calendarSource struct{ calendars *Calendars }

func (s calendarSource) Watch(needs Needs) {
	s.calendars.setOwn(needs.Pool.Name, needs.Pool.Calendars)
	s.calendars.setPatterns(needs.Pool.Name, countPatternsOf(needs.Pool))
}

func (s calendarSource) Read(needs Needs, _ time.Time, into *Observations) {
	into.Calendars = s.calendars.Get()
	for _, name := range CalendarsOf(needs.Pool) {
		into.fail(condition.CalendarFailing, "calendar "+name, s.calendars.Problem(name))
	}
}
