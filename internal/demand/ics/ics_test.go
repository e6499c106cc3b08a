package ics

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/forewarm/forewarm/internal/dev/testcalendar"
	"github.com/forewarm/forewarm/scheduler"
)

func load(text string, filter Filter) (*Events, error) {
	parsed, err := Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	return parsed.Select(filter)
}

func years(first, last int) scheduler.Interval {
	return scheduler.Interval{Start: asTime(newYear(first)), End: asTime(newYear(last+1) - 1)}
}

func read(t testing.TB, document, match string) (scheduler.Calendar, error) {
	t.Helper()
	events, err := load(document, Filter{Summary: match})
	require.NoError(t, err)
	return events, events.Skipped
}

const mondays = "UID:a|DTSTART;TZID=Europe/Berlin:20270315T090000|DTEND;TZID=Europe/Berlin:20270315T100000|RRULE:FREQ=WEEKLY"

const (
	moved = "UID:a|SEQUENCE:1|RECURRENCE-ID;TZID=Europe/Berlin:20270322T090000|DTSTART:20270323T120000Z|DURATION:PT2H"
	later = "UID:a|RECURRENCE-ID;RANGE=THISANDFUTURE:2027"
)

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
	"the last working day of each month":                   {[]string{"DTSTART;VALUE=DATE:20200131|RRULE:FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1"}, []string{"03-30 22:00 24h0m0s"}},
	"a yearly day since an unknown year":                   {[]string{"DTSTART;VALUE=DATE:16040305|RRULE:FREQ=YEARLY"}, []string{"03-04 23:00 24h0m0s"}},
	"a rule that never matches":                            {[]string{"DTSTART;VALUE=DATE:20270310|RRULE:FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30"}, []string{"03-09 23:00 24h0m0s"}},
	"an alarm's duration is not the event's":               {[]string{"DTSTART:20270310|BEGIN:VALARM|DURATION:PT5M|END:VALARM"}, []string{"03-09 23:00 24h0m0s"}},
	"empty properties and list items are not there":        {[]string{"DTSTART:20270310|DTEND:|RRULE:|EXRULE:|RDATE;VALUE=DATE:20270312,|EXDATE;TZID=Asia/Tokyo:|RECURRENCE-ID:"}, []string{"03-09 23:00 24h0m0s", "03-11 23:00 24h0m0s"}},
	"empty and private parts of a rule":                    {[]string{mondays + ";COUNT=1;BYDAY=;X-EVOLUTION-ENDDATE=20270315T080000Z"}, []string{"03-15 08:00 1h0m0s"}},
	"a weekly event since 1601":                            {[]string{"DTSTART:16010101T090000Z|DURATION:PT1H|RRULE:FREQ=WEEKLY;UNTIL=20270302"}, []string{"03-01 09:00 1h0m0s"}},
	"a yearly day since the year 1":                        {[]string{"DTSTART:00010305|RRULE:FREQ=YEARLY"}, []string{"03-04 23:00 24h0m0s"}},
	"a series of whole days has no time of day":            {[]string{"DTSTART;VALUE=DATE:20270310|RRULE:FREQ=WEEKLY;COUNT=2;BYHOUR=9;BYMINUTE=30"}, []string{"03-09 23:00 24h0m0s", "03-16 23:00 24h0m0s"}},
	"every 90 minutes":                                     {[]string{"DTSTART:20270310T230000Z|DURATION:PT5M|RRULE:FREQ=MINUTELY;INTERVAL=90;COUNT=2"}, []string{"03-10 23:00 5m0s", "03-11 00:30 5m0s"}},
	"UNTIL in UTC is an instant for a series with no zone": {[]string{"DTSTART:20270310T090000|DURATION:PT1H|RRULE:FREQ=DAILY;UNTIL=20270311T080000Z"}, []string{"03-10 08:00 1h0m0s", "03-11 08:00 1h0m0s"}},
	"a day is excluded by its local midnight in UTC":       {[]string{"DTSTART:20270310|RRULE:FREQ=DAILY;COUNT=2|EXDATE:20270310T230000Z"}, []string{"03-09 23:00 24h0m0s"}},

	"the highest SEQUENCE wins in any order":                {[]string{"UID:a|SEQUENCE:10|DTSTART:20270310", "UID:a|SEQUENCE:9|DTSTART:20270311|RRULE:FREQ=DAILY"}, []string{"03-09 23:00 24h0m0s"}},
	"a later revision calls a series off, with its changes": {[]string{mondays, moved, mondays + "|SEQUENCE:2|STATUS:CANCELLED"}, nil},
	"a copy counts once, and a repeated UID twice":          {[]string{"UID:a|DTSTART:20270310", "UID:a|DTSTART:20270310", "UID:a|DTSTART:20270312"}, []string{"03-09 23:00 24h0m0s", "03-11 23:00 24h0m0s"}},
	"the later of equal revisions wins":                     {[]string{"UID:a|DTSTAMP:20270102T000000Z|DTSTART:20270310", "UID:a|DTSTAMP:20270101T000000Z|DTSTART:20270310|DTEND:20270320"}, []string{"03-09 23:00 24h0m0s"}},
	"an occurrence moved twice":                             {[]string{mondays + ";COUNT=2", "UID:a|SEQUENCE:2|RECURRENCE-ID:20270322T080000Z|DTSTART:20270324T120000Z|DURATION:PT1H", moved}, []string{"03-15 08:00 1h0m0s", "03-24 12:00 1h0m0s"}},
	"a moved occurrence deleted later":                      {[]string{moved, mondays + ";COUNT=2|SEQUENCE:2|EXDATE:20270322T080000Z"}, []string{"03-15 08:00 1h0m0s"}},
	"a moved occurrence that is also excluded":              {[]string{moved, mondays + ";COUNT=2|SEQUENCE:1|EXDATE:20270322T080000Z"}, []string{"03-15 08:00 1h0m0s", "03-23 12:00 2h0m0s"}},
	"a moved occurrence of a series cut short since":        {[]string{moved, mondays + ";COUNT=1|SEQUENCE:2"}, []string{"03-15 08:00 1h0m0s"}},
	"a moved occurrence outlives an edit of its series":     {[]string{moved, mondays + ";COUNT=2|SEQUENCE:2"}, []string{"03-15 08:00 1h0m0s", "03-23 12:00 2h0m0s"}},
	"a moved occurrence with no series":                     {[]string{moved}, []string{"03-23 12:00 2h0m0s"}},

	"later occurrences move on the wall clock": {[]string{mondays, later + "0322T080000Z|DTSTART:20270321T130000Z|DURATION:PT2H"}, []string{"03-15 08:00 1h0m0s", "03-21 13:00 2h0m0s", "03-28 12:00 2h0m0s"}},
	"later occurrences are called off":         {[]string{mondays, later + "0322T080000Z|STATUS:CANCELLED"}, []string{"03-15 08:00 1h0m0s"}},
	"a second change ends the first, and a single one beats both": {
		[]string{later + "0329T070000Z|DTSTART:20270330T070000Z|DURATION:PT3H", mondays, moved, later + "0315T080000Z|DTSTART:20270315T100000Z|DURATION:PT1H"},
		[]string{"03-15 10:00 1h0m0s", "03-23 12:00 2h0m0s", "03-30 07:00 3h0m0s"},
	},
	"later occurrences keep their exclusions":    {[]string{mondays + "|EXDATE:20270322T080000Z", later + "0315T080000Z|DTSTART:20270316T080000Z|DURATION:PT1H"}, []string{"03-16 08:00 1h0m0s", "03-30 07:00 1h0m0s"}},
	"later occurrences take a rule of their own": {[]string{mondays, later + "0322T080000Z|DTSTART:20270323T080000Z|DURATION:PT1H|RRULE:FREQ=DAILY;COUNT=2"}, []string{"03-15 08:00 1h0m0s", "03-23 08:00 1h0m0s", "03-24 08:00 1h0m0s"}},

	"folded, lower-case and stray lines": {[]string{"dtstart;tzid=Asia/To| kyo:20270315T090000|a stray line||duration:pt1h"}, []string{"03-15 00:00 1h0m0s"}},
}

func TestEvents(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			calendar, skipped := read(t, testcalendar.Document(c.events...), "")
			require.NoError(t, skipped)
			assert.Equal(t, c.want, testcalendar.March(t, calendar))
		})
	}
}

func TestReadsAnyEncodingAndLineEnding(t *testing.T) {
	document := testcalendar.Document("SUMMARY:Prüfung\\, mündlich|DTSTART:20270310", "SUMMARY:Party|DTSTART:20270311", "SUMMARY:Broken but unwanted")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(document)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF": document, "LF": strings.ReplaceAll(document, "\r", ""), "CR": strings.ReplaceAll(document, "\n", ""),
		"BOM": "\ufeff" + document, "UTF-16": utf16, "blank lines first": "\r\n\r\n" + document, "no last newline": strings.TrimSpace(document),
	} {
		t.Run(name, func(t *testing.T) {
			calendar, skipped := read(t, text, "^Prüfung, m")
			require.NoError(t, skipped)
			assert.Equal(t, []string{"03-09 23:00 24h0m0s"}, testcalendar.March(t, calendar))
		})
	}
}

func TestLeavesOutOnlyTheBadEvent(t *testing.T) {
	for event, cause := range map[string]string{
		"SUMMARY:nothing":                                    "no DTSTART",
		"DTSTART:20270230":                                   `"20270230" is not a date`,
		`DTSTART;TZID="unclosed:20270310T090000`:             "DTSTART line is malformed",
		"DTSTART;TZID=Mars/Olympus:20270310T090000":          "not an IANA or Windows time zone",
		"DTSTART;TZID=Local:20270310T090000":                 "not an IANA or Windows time zone",
		"DTSTART:20270311|DTEND:20270301":                    "ends before it starts",
		"DTSTART:20270311|DURATION:-P1D":                     "not a duration",
		"DTSTART:20270311|RRULE:FREQ=OFTEN":                  "not a rule",
		"DTSTART:20270311|RRULE:FREQ=SECONDLY":               "more than 48 times a day",
		"DTSTART;TZID=UTC+25:20270310T090000":                "no VTIMEZONE defines it",
		"DTSTART:20270311T090000|RRULE:FREQ=DAILY;BYHOUR=24": "BYHOUR cannot be 24",
		"DTSTART;TZID=(UTC+03:00) Atlantis:20270310T090000":  "no VTIMEZONE defines it",
		"DTSTART:20270311|EXDATE:soon":                       "EXDATE",
		"DTSTART:20270311|RRULE:FREQ=MONTHLY;BYDAY=50MO":     "more weeks than there are",
	} {
		t.Run(event, func(t *testing.T) {
			calendar, skipped := read(t, testcalendar.Document(event, "DTSTART:20270310"), "")
			assert.ErrorContains(t, skipped, "left out 1 of 2 events: the event on line 3: ")
			assert.ErrorContains(t, skipped, cause)
			assert.Equal(t, []string{"03-09 23:00 24h0m0s"}, testcalendar.March(t, calendar))
		})
	}
}

func TestRefusesWhatIsNoWholeDocument(t *testing.T) {
	whole := testcalendar.Document("DTSTART:20270310")
	for text, cause := range map[string]string{
		"": "empty or cut short", whole[:len(whole)-20]: "empty or cut short",
		"<html>Sign in</html>": "not an iCalendar document", testcalendar.Document("DTSTART:never"): "left out 1 of 1",
	} {
		_, err := load(text, Filter{})
		assert.ErrorContains(t, err, cause)
	}
}

func TestRefusesTooManyOccurrences(t *testing.T) {
	events, err := load(testcalendar.Document(slices.Repeat([]string{"DTSTART:20260101T000000Z|DURATION:PT1M|RRULE:FREQ=HOURLY"}, 12)...), Filter{})
	require.NoError(t, err)
	assert.ErrorContains(t, events.Prepare(years(2026, 2029)), "more than 100000 occurrences in 2026")
}

func FuzzEvent(f *testing.F) {
	for _, c := range cases {
		f.Add(strings.Join(c.events, "|END:VEVENT|BEGIN:VEVENT|"))
	}
	f.Add("DTSTART:20270311|RRULE:FREQ=MONTHLY;BYDAY=5MO,-5FR")
	f.Add("DTSTART:20270311|RRULE:FREQ=YEARLY;BYWEEKNO=53,-1;BYDAY=52SU;BYYEARDAY=-366;WKST=SU")
	f.Fuzz(func(t *testing.T, event string) {
		events, err := load(testcalendar.Document(event), Filter{})
		if err != nil {
			return
		}
		for _, found := range testcalendar.March(t, events) {
			require.NotContains(t, found, " -", "an interval ends before it starts")
		}
	})
}

func TestAnEventMayLastForCenturies(t *testing.T) {
	for _, event := range []string{"DTSTART:16010101T000000Z|DTEND:20270310T000000Z", "DTSTART:16010101|DTEND:20270310", "DTSTART:16010101|DURATION:P155661D"} {
		calendar, _ := read(t, testcalendar.Document(event), "")
		want := scheduler.Interval{Start: asTime(newYear(1601)), End: time.Date(2027, 3, 10, 0, 0, 0, 0, time.UTC)}
		assert.Equal(t, []scheduler.Interval{want}, calendar.Intervals(years(2026, 2027), time.UTC), event)
	}
}

func TestTheLastDayOfAnAllDaySeries(t *testing.T) {
	for _, c := range []struct {
		until, home, window string
		last                int
	}{
		{"20270311T230000Z", "", "Europe/Berlin", 12}, {"20270311T230000Z", "", "UTC", 12}, {"20270311T183000Z", "", "Asia/Kolkata", 12},
		{"20270312T080000Z", "", "America/Los_Angeles", 12}, {"20270312T075959Z", "", "Europe/Berlin", 11},
		{"20270311T225959Z", "", "Europe/Berlin", 11}, {"20270311T235959Z", "", "Asia/Tokyo", 11}, {"20270312T000000Z", "", "America/Chicago", 12},
		{"20270311T110000Z", "", "Pacific/Auckland", 12}, {"20270311T110000Z", "Pacific/Auckland", "UTC", 12}, {"20270311T110000Z", "", "Europe/Berlin", 11},
	} {
		text := strings.Replace(testcalendar.Document("DTSTART:20270310|RRULE:FREQ=DAILY;UNTIL="+c.until), "VERSION:2.0", "X-WR-TIMEZONE:"+c.home, 1)
		calendar, _ := read(t, text, "")
		zone, err := time.LoadLocation(c.window)
		require.NoError(t, err)
		assert.Len(t, calendar.Intervals(years(2027, 2027), zone), c.last-9, "%v", c)
	}
}
