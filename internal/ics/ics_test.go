package ics

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/forewarm/forewarm/scheduler"
)

// document takes each event as lines separated by |.
func document(events ...string) string {
	text := "BEGIN:VCALENDAR|VERSION:2.0|"
	for _, event := range events {
		text += "BEGIN:VEVENT|" + event + "|END:VEVENT|"
	}
	return strings.ReplaceAll(text+"END:VCALENDAR|", "|", "\r\n")
}

// calendarMarch lists, in UTC, what a window in Berlin sees of March 2027. Berlin's clocks go forward on the 28th.
func calendarMarch(t testing.TB, calendar scheduler.Calendar) []string {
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

func read(t testing.TB, document, match string) (scheduler.Calendar, error) {
	t.Helper()
	events, err := Parse([]byte(document), regexp.MustCompile(match))
	require.NoError(t, err)
	return events, events.Skipped
}

const mondays = "UID:a|DTSTART;TZID=Europe/Berlin:20270315T090000|DTEND;TZID=Europe/Berlin:20270315T100000|RRULE:FREQ=WEEKLY"

var cases = map[string]struct {
	events []string
	want   []string
}{
	"a date is the whole day in the window's zone": {[]string{"DTSTART;VALUE=DATE:20270310"}, []string{"03-09 23:00 24h0m0s"}},
	"a day with a clock change is 23 hours":        {[]string{"DTSTART;VALUE=DATE:20270328|DTEND;VALUE=DATE:20270329"}, []string{"03-27 23:00 23h0m0s"}},
	"a day that ends on itself is a whole day":     {[]string{"DTSTART:20270310|DTEND:20270310"}, []string{"03-09 23:00 24h0m0s"}},
	"a time in UTC":                                {[]string{"DTSTART:20270310T090000Z|DTEND:20270310T103000Z"}, []string{"03-10 09:00 1h30m0s"}},
	"a time with no zone is in the window's":       {[]string{"DTSTART:20270310T090000|DURATION:PT45M"}, []string{"03-10 08:00 45m0s"}},
	"a Windows zone":                               {[]string{`DTSTART;TZID="Eastern Standard Time":20270315T090000|DURATION:PT1H`}, []string{"03-15 13:00 1h0m0s"}},
	"a zone behind a prefix":                       {[]string{"DTSTART;TZID=/mozilla.org/20050126_1/Asia/Tokyo:20270315T090000|DURATION:PT1H"}, []string{"03-15 00:00 1h0m0s"}},
	"a duration's days follow the wall clock":      {[]string{"DTSTART;TZID=Europe/Berlin:20270327T120000|DURATION:P1DT1H"}, []string{"03-27 11:00 24h0m0s"}},
	"a start in the skipped hour keeps its length": {[]string{"DTSTART;TZID=Europe/Berlin:20270328T023000|DTEND;TZID=Europe/Berlin:20270328T030000"}, []string{"03-28 01:30 30m0s"}},
	"an event from last year is still open":        {[]string{"DTSTART:20261231T000000Z|DTEND:20270302T000000Z"}, []string{"12-31 00:00 1464h0m0s"}},
	"a series keeps its wall time":                 {[]string{mondays}, []string{"03-15 08:00 1h0m0s", "03-22 08:00 1h0m0s", "03-29 07:00 1h0m0s"}},
	"COUNT ends a series":                          {[]string{mondays + ";COUNT=2;"}, []string{"03-15 08:00 1h0m0s", "03-22 08:00 1h0m0s"}},
	"UNTIL in UTC includes that instant":           {[]string{mondays + ";UNTIL=20270322T080000Z"}, []string{"03-15 08:00 1h0m0s", "03-22 08:00 1h0m0s"}},
	"UNTIL as a date includes that day":            {[]string{mondays + ";UNTIL=20270322"}, []string{"03-15 08:00 1h0m0s", "03-22 08:00 1h0m0s"}},
	"EXDATE in UTC or as a date":                   {[]string{mondays + "|EXDATE:20270329T070000Z|EXDATE;VALUE=DATE:20270315"}, []string{"03-22 08:00 1h0m0s"}},
	"RDATE adds a time, a date or a period": {
		[]string{mondays + ";COUNT=1|RDATE:20270316T120000Z|RDATE;VALUE=DATE:20270317|RDATE;VALUE=PERIOD:20270318T060000Z/PT2H"},
		[]string{"03-15 08:00 1h0m0s", "03-16 12:00 1h0m0s", "03-17 08:00 1h0m0s", "03-18 06:00 2h0m0s"},
	},
	"one occurrence is moved and another called off": {
		[]string{
			"UID:a|RECURRENCE-ID;TZID=Europe/Berlin:20270322T090000|DTSTART:20270323T120000Z|DURATION:PT2H", mondays,
			"UID:a|RECURRENCE-ID:20270329T070000Z|DTSTART:20270329T070000Z|DURATION:PT1H|STATUS:CANCELLED",
		},
		[]string{"03-15 08:00 1h0m0s", "03-23 12:00 2h0m0s"},
	},
	"the last working day of each month":     {[]string{"DTSTART;VALUE=DATE:20200131|RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1"}, []string{"03-30 22:00 24h0m0s"}},
	"a yearly day since an unknown year":     {[]string{"DTSTART;VALUE=DATE:16040305|RRULE:FREQ=YEARLY"}, []string{"03-04 23:00 24h0m0s"}},
	"a rule that never matches":              {[]string{"DTSTART;VALUE=DATE:20270310|RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"}, []string{"03-09 23:00 24h0m0s"}},
	"an alarm's duration is not the event's": {[]string{"DTSTART:20270310|BEGIN:VALARM|DURATION:PT5M|END:VALARM"}, []string{"03-09 23:00 24h0m0s"}},
	"folded, lower-case and stray lines":     {[]string{"dtstart;tzid=Asia/To| kyo:20270315T090000|a stray line||duration:pt1h"}, []string{"03-15 00:00 1h0m0s"}},
}

func TestEvents(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			calendar, skipped := read(t, document(c.events...), "")
			require.NoError(t, skipped)
			assert.Equal(t, c.want, calendarMarch(t, calendar))
		})
	}
}

func TestReadsAnyEncodingAndLineEnding(t *testing.T) {
	document := document("SUMMARY:Prüfung\\, mündlich|DTSTART:20270310", "SUMMARY:Party|DTSTART:20270311", "SUMMARY:Broken but unwanted")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(document)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF": document, "LF": strings.ReplaceAll(document, "\r", ""), "CR": strings.ReplaceAll(document, "\n", ""),
		"BOM": "\ufeff" + document, "UTF-16": utf16, "blank lines first": "\r\n\r\n" + document, "no last newline": strings.TrimSpace(document),
	} {
		t.Run(name, func(t *testing.T) {
			calendar, skipped := read(t, text, "^Prüfung, m")
			require.NoError(t, skipped)
			assert.Equal(t, []string{"03-09 23:00 24h0m0s"}, calendarMarch(t, calendar))
		})
	}
}

func TestLeavesOutOnlyTheBadEvent(t *testing.T) {
	for event, cause := range map[string]string{
		"SUMMARY:nothing":                                             "no DTSTART",
		"DTSTART:20270230":                                            `"20270230" is not a date`,
		`DTSTART;TZID="unclosed:20270310T090000`:                      "DTSTART line is malformed",
		"DTSTART;TZID=Mars/Olympus:20270310T090000":                   "not an IANA or Windows time zone",
		"DTSTART;TZID=Local:20270310T090000":                          "not an IANA or Windows time zone",
		"DTSTART:20270311|DTEND:20270301":                             "ends before it starts",
		"DTSTART:20270311|DURATION:-P1D":                              "not a duration",
		"DTSTART:20270311|RRULE:FREQ=OFTEN":                           "not a rule",
		"DTSTART:20270311|RRULE:FREQ=SECONDLY":                        "more than 48 times a day",
		"DTSTART:20270311|EXDATE:soon":                                "EXDATE",
		"DTSTART:20270311|RRULE:FREQ=HOURLY;INTERVAL=2;BYHOUR=3":      "not supported",
		"DTSTART:20270311|RRULE:FREQ=MONTHLY;BYDAY=50MO":              "more weeks than there are",
		"DTSTART:20270311|RECURRENCE-ID;RANGE=THISANDFUTURE:20270311": "not supported",
	} {
		t.Run(event, func(t *testing.T) {
			calendar, skipped := read(t, document(event, "DTSTART:20270310"), "")
			assert.ErrorContains(t, skipped, "left out 1 of 2 events: the event on line 3: ")
			assert.ErrorContains(t, skipped, cause)
			assert.Equal(t, []string{"03-09 23:00 24h0m0s"}, calendarMarch(t, calendar))
		})
	}
}

func TestRefusesWhatIsNoWholeDocument(t *testing.T) {
	whole := document("DTSTART:20270310")
	for text, cause := range map[string]string{
		"": "empty or cut short", whole[:len(whole)-20]: "empty or cut short",
		"<html>Sign in</html>": "not an iCalendar document", document("DTSTART:never"): "left out 1 of 1",
	} {
		_, err := Parse([]byte(text), regexp.MustCompile(""))
		assert.ErrorContains(t, err, cause)
	}
}

func TestRefusesTooManyOccurrences(t *testing.T) {
	events, err := Parse([]byte(document(slices.Repeat([]string{"DTSTART:20260101T000000Z|DURATION:PT1M|RRULE:FREQ=HOURLY"}, 12)...)), regexp.MustCompile(""))
	require.NoError(t, err)
	assert.ErrorContains(t, events.Prepare(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)), "more than 100000 occurrences in 2026")
}

func FuzzEvent(f *testing.F) {
	for _, c := range cases {
		f.Add(strings.Join(c.events, "|END:VEVENT|BEGIN:VEVENT|"))
	}
	f.Add("DTSTART:20270311|RRULE:FREQ=MONTHLY;BYDAY=5MO,-5FR")
	f.Add("DTSTART:20270311|RRULE:FREQ=YEARLY;BYWEEKNO=53,-1;BYDAY=52SU;BYYEARDAY=-366;WKST=SU")
	f.Fuzz(func(t *testing.T, event string) {
		events, err := Parse([]byte(document(event)), regexp.MustCompile(""))
		if err != nil {
			return
		}
		for _, found := range calendarMarch(t, events) {
			require.NotContains(t, found, " -", "an interval ends before it starts")
		}
	})
}
