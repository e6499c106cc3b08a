package ics

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcalendar"
)

const sydneyRules = "BEGIN:STANDARD|DTSTART:16010101T030000|TZOFFSETFROM:+1100|TZOFFSETTO:+1000|RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=4|END:STANDARD|" +
	"BEGIN:DAYLIGHT|DTSTART:16010101T020000|TZOFFSETFROM:+1000|TZOFFSETTO:+1100|RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=10|END:DAYLIGHT"

func withZone(text, name, rules string) string {
	return strings.Replace(text, "END:VCALENDAR", strings.ReplaceAll("BEGIN:VTIMEZONE|TZID:"+name+"|"+rules+"|END:VTIMEZONE|END:VCALENDAR", "|", "\r\n"), 1)
}

func noons(zone string) string {
	return testcalendar.Document("DTSTART;TZID=" + zone + ":20270115T120000|DURATION:PT1H|RRULE:FREQ=MONTHLY;INTERVAL=6;COUNT=2")
}

// utcOfNoons gives noon in January and in July.
func utcOfNoons(t *testing.T, text string) string {
	t.Helper()
	calendar, _ := read(t, text, "")
	found := calendar.Intervals(years(2027, 2027), nil)
	require.Len(t, found, 2)
	return found[0].Start.Format("15:04 ") + found[1].Start.Format("15:04")
}

func TestZoneNames(t *testing.T) {
	for name, want := range map[string]string{
		"america/new_york": "17:00 16:00", "AMERICA/PORT-AU-PRINCE": "17:00 16:00", "etc/gmt+5": "17:00 17:00", "utc": "12:00 12:00",
		`"tzone://Microsoft/Utc"`: "12:00 12:00", "tzone://Microsoft/Utc": "12:00 12:00", "w. europe standard time": "11:00 10:00",
		`"(UTC+01:00) Amsterdam, Berlin, Bern, Rome, Stockholm, Vienna"`: "11:00 10:00", `(UTC+01:00) Brüssel\, Kopenhagen\, Madrid\, Paris`: "11:00 10:00",
		"(GMT-05.00) Eastern Time (US & Canada)": "17:00 16:00", "Pacific Time (US & Canada)": "20:00 19:00", `"(UTC-07:00) Arizona"`: "19:00 19:00",
		`"(GMT) Greenwich Mean Time : Dublin, Edinburgh, Lisbon, London"`: "12:00 11:00", `"(UTC+05:30) Chennai, Kolkata, Mumbai, New Delhi"`: "06:30 06:30",
		`"(UTC+10:00) Canberra, Melbourne, Sydney"`: "01:00 02:00", `"(UTC+04:00) Moscow, St. Petersburg"`: "09:00 09:00",
		`"(UTC) Coordinated Universal Time"`: "12:00 12:00", `"UTC-03:30"`: "15:30 15:30", "GMT+2": "10:00 10:00", "GMT+0530": "06:30 06:30",
		"tzone://microsoft/tokyo standard time": "03:00 03:00",
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, utcOfNoons(t, noons(name))) })
	}
}

func TestADocumentsOwnZone(t *testing.T) {
	const (
		fixed = "BEGIN:STANDARD|DTSTART:19700101T000000|TZOFFSETFROM:-0330|TZOFFSETTO:-0330|END:STANDARD"
		dates = "BEGIN:DAYLIGHT|DTSTART:20270301T020000|TZOFFSETFROM:+0000|TZOFFSETTO:+0100|END:DAYLIGHT|" +
			"BEGIN:STANDARD|DTSTART:20200101T020000|RDATE:20271101T020000|TZOFFSETFROM:+0100|TZOFFSETTO:+0000|END:STANDARD"
	)
	for name, c := range map[string]struct{ used, defined, rules, want string }{
		"with rules":                            {`"Office, south"`, `Office\, South`, sydneyRules, "01:00 02:00"},
		"with dates":                            {"Ours", "Ours", dates, "12:00 11:00"},
		"whose summer time has ended":           {"Ours", "Ours", strings.Replace(sydneyRules, "=10|", "=10;UNTIL=20191005T160000Z|", 1), "02:00 02:00"},
		"beats a name that means several zones": {"Eastern Standard Time", "Eastern Standard Time", sydneyRules, "01:00 02:00"},
		"beats an abbreviation":                 {"EST", "EST", fixed, "15:30 15:30"},
		"loses to the IANA database":            {"Europe/Paris", "Europe/Paris", fixed, "11:00 10:00"},
		"that is broken leaves the name":        {"Tokyo Standard Time", "Tokyo Standard Time", "X-EMPTY:1", "03:00 03:00"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, utcOfNoons(t, withZone(noons(c.used), c.defined, c.rules)))
		})
	}

	_, err := load(withZone(noons("Ours"), "Ours", strings.ReplaceAll(sydneyRules, "YEARLY", "DAILY")), Filter{})
	assert.ErrorContains(t, err, "the VTIMEZONE on line 8: it changes the clocks too often")
}

func TestADefinedZoneChangesItsClocksWhenTheRealOneDoes(t *testing.T) {
	hourly := func(zone string) string {
		return testcalendar.Document("DTSTART;TZID=" + zone + ":20270101T003000|DURATION:PT1M|RRULE:FREQ=HOURLY")
	}
	defined, _ := read(t, withZone(hourly("Ours"), "Ours", sydneyRules), "")
	known, _ := read(t, hourly("Australia/Sydney"), "")
	assert.Equal(t, known.Intervals(years(2027, 2027), nil), defined.Intervals(years(2027, 2027), nil))
}
