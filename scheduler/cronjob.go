package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// cronJobRecurrence follows the library's Next, as Kubernetes does. Unlike a window's cron, it
// leaves out a run whose time a clock change skips, and has two runs if that time is repeated.
type cronJobRecurrence struct {
	schedule cron.Schedule
	anchor   time.Time
	duration time.Duration
}

// ParseCronJob returns a Recurrence that opens for duration at each run of a Kubernetes CronJob. The schedule is read
// in the window's zone, unless it starts with TZ=. Anchor is any one run, from which a schedule such as "@every 90m" counts.
func ParseCronJob(schedule string, anchor time.Time, duration time.Duration) (Recurrence, error) {
	if strings.Contains(schedule, "TZ=") && !strings.Contains(schedule, " ") {
		return nil, errors.New("the schedule has only a zone") // the parser would panic
	}
	parsed, err := cron.ParseStandard(schedule)
	if err != nil {
		return nil, fmt.Errorf("read the schedule: %w", err)
	}
	return cronJobRecurrence{parsed, anchor, duration}, nil
}

func (c cronJobRecurrence) occurrences(span Interval, zone *time.Location, _ map[string]Calendar) (found []Interval) {
	at := span.Start.Add(-c.duration).In(zone)
	if every, ok := c.schedule.(cron.ConstantDelaySchedule); ok {
		every.Delay = max(every.Delay, time.Minute) // the controller starts at most one Job a minute
		c.schedule, at = every, c.anchor.Add(at.Sub(c.anchor).Truncate(every.Delay)-every.Delay)
	}
	// Next is zero for a date that never comes.
	for at = c.schedule.Next(at); !at.IsZero() && at.Before(span.End); at = c.schedule.Next(at) {
		found = append(found, Interval{at.UTC(), at.Add(c.duration).UTC()})
	}
	return found
}

// OpensAt reports whether one of the window's occurrences starts at an instant. The window must have a Location.
func (w Window) OpensAt(at time.Time) bool {
	found := w.When.occurrences(Interval{at, at.Add(time.Second)}, w.Location, nil)
	return slices.ContainsFunc(found, func(occurrence Interval) bool { return occurrence.Start.Equal(at) })
}

// runsAllDay is true beside a CronJob whose runs are too many to look through a year of them at each decision.
func (p Policy) runsAllDay(now time.Time) bool {
	const many = 48
	return slices.ContainsFunc(p.Windows, func(w Window) bool {
		if later, ok := w.When.(startingAfter); ok {
			w.When = later.Recurrence
		}
		runs, ok := w.When.(cronJobRecurrence)
		return ok && len(runs.occurrences(Interval{now, now.Add(day)}, cmp.Or(w.Location, p.zone()), nil)) >= many
	})
}
