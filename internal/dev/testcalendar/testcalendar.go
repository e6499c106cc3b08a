// Package testcalendar writes small iCalendar documents for tests, and lists what a calendar makes of them.
package testcalendar

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

// Document takes each event as lines separated by |.
func Document(events ...string) string {
	text := "BEGIN:VCALENDAR|VERSION:2.0|"
	for _, event := range events {
		text += "BEGIN:VEVENT|" + event + "|END:VEVENT|"
	}
	return strings.ReplaceAll(text+"END:VCALENDAR|", "|", "\r\n")
}

// March lists, in UTC, what a window in Berlin sees of March 2027. Berlin's clocks go forward on the 28th.
func March(t testing.TB, calendar scheduler.Calendar) []string {
	t.Helper()
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	span := scheduler.Interval{Start: time.Date(2027, 3, 1, 0, 0, 0, 0, berlin), End: time.Date(2027, 4, 1, 0, 0, 0, 0, berlin)}
	var found []string
	for _, i := range calendar.Intervals(span, berlin) {
		if i.Start.Before(span.End) && i.End.After(span.Start) {
			found = append(found, i.Start.UTC().Format("01-02 15:04")+" "+i.End.Sub(i.Start).String())
		}
	}
	slices.Sort(found)
	return found
}
