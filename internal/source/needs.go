package source

import (
	"slices"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/scheduler"
)

// CalendarsOf names the calendars that a pool's windows and forecast use, sorted.
func CalendarsOf(pool config.Pool) []string {
	names := pool.Policy.CalendarNames()
	if pool.Forecast == nil {
		return names
	}
	return slices.Compact(slices.Sorted(slices.Values(append(names, pool.Forecast.Holidays...))))
}

// CountsPods reports whether a pool subtracts its real pods, whatever holds it has.
func CountsPods(pool config.Pool) bool {
	return pool.Policy.Floor > 0 || pool.Forecast != nil && pool.Forecast.SubtractPods ||
		slices.ContainsFunc(pool.Policy.Windows, func(w scheduler.Window) bool { return w.Floor != nil && *w.Floor > 0 }) ||
		slices.ContainsFunc(pool.Triggers, func(t config.Trigger) bool { return t.SubtractPods })
}
