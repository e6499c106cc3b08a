package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/forewarm/forewarm/internal/demand/ics"
	"github.com/forewarm/forewarm/scheduler"
)

var (
	clockPattern   = regexp.MustCompile(`(?i)^(\d{1,2})(?::(\d\d)(?::(\d\d)(?:\.0+)?)?)?[\s\p{Zs}]*(?:([ap])\.?m\.?)?$`)
	datePattern    = regexp.MustCompile(`^(\d{4})[-/](\d{1,2})[-/](\d{1,2})$`)
	momentPattern  = regexp.MustCompile(`(?i)^([\d/-]+)[t ] *(.+?) *(z|utc|[-+]\d\d(?::?\d\d)?)?$`)
	dayRangeMark   = regexp.MustCompile(`\s*(?:-|–|—|\.\.|\bto\b|\bthrough\b)\s*`)
	dateRangeMark  = regexp.MustCompile(`\s*\.\.\s*|\s+(?:-|–|to)\s+`)
	weekdayNames   = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
	dayGroupRanges = map[string]string{
		"weekdays": "mon-fri", "weekday": "mon-fri", "weekends": "sat-sun", "weekend": "sat-sun", "daily": "sun-sat",
	}
	everyDay = [7]bool{true, true, true, true, true, true, true}
)

// parseClock returns the time since midnight, up to 24:00.
func parseClock(text string) (time.Duration, error) {
	wrong := mistake{quoted(text) + " is not a time of day", `write hours and minutes from "00:00" to "24:00", such as "08:30"`}
	match := clockPattern.FindStringSubmatch(text)
	if match == nil || match[2] == "" && match[4] == "" {
		return 0, wrong
	}
	hour, minute, second := digits(match[1]), digits(match[2]), digits(match[3])
	if half := strings.ToLower(match[4]); half != "" {
		if hour < 1 || hour > 12 {
			return 0, wrong
		}
		if hour %= 12; half == "p" {
			hour += 12
		}
	}
	clock := time.Duration(hour*3600+minute*60+second) * time.Second
	if minute > 59 || second > 59 || clock > day {
		return 0, wrong
	}
	return clock, nil
}

// digits reads what a pattern has matched as a few digits or as nothing.
func digits(text string) int {
	number, _ := strconv.Atoi(text)
	return number
}

// parseWeekday takes an English name, or three or more of its first letters.
func parseWeekday(text string) (time.Weekday, error) {
	word := strings.TrimSuffix(strings.ToLower(text), ".")
	for weekday, name := range weekdayNames {
		if len(word) >= 3 && strings.HasPrefix(name+"s", word) {
			return time.Weekday(weekday), nil
		}
	}
	fix := "write names such as mon-fri, sat,sun, weekdays or weekends"
	if match := nearest(word, weekdayNames); match != "" {
		fix = "did you mean " + match + "?"
	}
	return 0, mistake{quoted(text) + " is not a day of the week", fix}
}

// parseDays reads names and ranges, separated by commas or spaces. A range may wrap past Sunday.
func parseDays(text string) (days [7]bool, err error) {
	spans := strings.Fields(strings.ReplaceAll(dayRangeMark.ReplaceAllString(strings.ToLower(text), "-"), ",", " "))
	if len(spans) == 0 {
		return days, mistake{quoted(text) + " names no day", "write names such as mon-fri"}
	}
	for _, span := range spans {
		if group, ok := dayGroupRanges[span]; ok {
			span = group
		}
		firstName, lastName, isRange := strings.Cut(span, "-")
		if !isRange {
			lastName = firstName
		}
		first, err := parseWeekday(firstName)
		if err != nil {
			return days, err
		}
		last, err := parseWeekday(lastName)
		if err != nil {
			return days, err
		}
		for ahead := range (last-first+7)%7 + 1 {
			days[(first+ahead)%7] = true
		}
	}
	return days, nil
}

// parseDate returns the day's midnight as a wall-clock reading, carried in UTC.
func parseDate(text string) (time.Time, error) {
	match := datePattern.FindStringSubmatch(text)
	if match == nil || digits(match[1]) < 1970 {
		return time.Time{}, mistake{quoted(text) + " is not a date", "write year, month and day, such as 2027-03-01"}
	}
	year, month, dayOfMonth := digits(match[1]), time.Month(digits(match[2])), digits(match[3])
	if month < time.January || month > time.December {
		return time.Time{}, mistake{quoted(text) + " is not a date", "write year, month and day, with a month from 01 to 12"}
	}
	date := time.Date(year, month, dayOfMonth, 0, 0, 0, 0, time.UTC)
	if date.Month() != month {
		last := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		return time.Time{}, mistake{quoted(text) + " does not exist", fmt.Sprintf("write a day from 1 to %d for %s %d", last, month, year)}
	}
	return date, nil
}

// parseDateRange reads one date, or first..last with both included.
func parseDateRange(text string) (scheduler.Interval, error) {
	ends := dateRangeMark.Split(text, 2)
	first, err := parseDate(ends[0])
	if err != nil {
		return scheduler.Interval{}, err
	}
	last, err := parseDate(ends[len(ends)-1])
	if err != nil {
		return scheduler.Interval{}, err
	}
	if last.Before(first) {
		return scheduler.Interval{}, mistake{quoted(text) + " ends before it starts", "write the earlier date first"}
	}
	return scheduler.Interval{Start: first, End: last.Add(day)}, nil
}

// moment is a window's from or until: a time on a weekday, or on a date.
type moment struct {
	clock   time.Duration
	weekday time.Weekday
	// date is zero for a weekday.
	date time.Time
	// offset is set if the moment names its own.
	offset *time.Location
}

func parseMoment(text string) (m moment, err error) {
	if text == "" || text[0] < '0' || text[0] > '9' {
		name, clock, hasClock := strings.Cut(strings.Join(strings.Fields(text), " "), " ")
		if m.weekday, err = parseWeekday(strings.TrimSuffix(name, ",")); err != nil {
			return m, err
		}
		if !hasClock {
			return m, mistake{quoted(text) + " has no time of day", fmt.Sprintf("write %[1]s 00:00 for the day's start or %[1]s 24:00 for its end", name)}
		}
		m.clock, err = parseClock(clock)
		return m, err
	}
	match := momentPattern.FindStringSubmatch(text)
	switch {
	case datePattern.MatchString(text):
		if _, err = parseDate(text); err != nil {
			return m, err
		}
		return m, mistake{quoted(text) + " has no time of day", fmt.Sprintf("write %[1]sT00:00 for the day's start or %[1]sT24:00 for its end", text)}
	case match == nil:
		return m, mistake{quoted(text) + " is not a date or weekday with a time", "write 2027-03-01T09:00 or fri 20:00; for a time of day alone, use start and end"}
	}
	if m.date, err = parseDate(match[1]); err != nil {
		return m, err
	}
	if m.clock, err = parseClock(match[2]); err != nil {
		return m, err
	}
	m.offset, err = parseOffset(match[3])
	return m, err
}

func parseOffset(text string) (*time.Location, error) {
	if text == "" {
		return nil, nil
	}
	if text[0] != '+' && text[0] != '-' {
		return time.UTC, nil
	}
	hours, minutes := digits(text[1:3]), digits(strings.TrimPrefix(text[3:], ":"))
	if hours > 14 || minutes > 59 {
		return nil, mistake{quoted(text) + " is not an offset from UTC", "write one such as +01:00, or leave it out"}
	}
	seconds := hours*3600 + minutes*60
	if text[0] == '-' {
		seconds = -seconds
	}
	return time.FixedZone("", seconds), nil
}

func (m moment) wall() time.Time { return m.date.Add(m.clock) }

func (m moment) instant(zone *time.Location) time.Time {
	if m.offset != nil {
		zone = m.offset
	}
	return scheduler.WallInterval(m.wall(), m.wall(), zone).Start
}

const (
	day  = 24 * time.Hour
	week = 7 * day
	year = 366 * day
)

var durationTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *([A-Za-zµμ]+) *`)

var durationUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
	"w": week, "week": week, "weeks": week,
}

// ParseDuration reads Go's durations, with d for 24 hours and w for 7 days as well: 90s, 1h30m, 1.5d, 2 weeks.
// A negative duration is an error, and so is any number but 0 without a unit.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimPrefix(strings.TrimSpace(text), "+")
	switch {
	case rest == "0":
		return 0, nil
	case strings.HasPrefix(rest, "-"):
		return 0, mistake{quoted(text) + " is negative", "write a duration such as 10m"}
	case decimalPattern.MatchString(rest) && len(rest) < 20:
		return 0, mistake{quoted(text) + " has no unit", fmt.Sprintf("write %[1]ss for seconds or %[1]sm for minutes", rest)}
	}
	var total time.Duration
	for {
		term := durationTerm.FindStringSubmatch(rest)
		// A capital M could be months.
		if term == nil || term[2] == "M" || durationUnits[strings.ToLower(term[2])] == 0 {
			return 0, mistake{quoted(text) + " is not a duration", "write numbers with the units s, m, h, d or w, such as 10m or 1h30m"}
		}
		length, fits := durationOf(term[1], durationUnits[strings.ToLower(term[2])])
		if !fits || length > math.MaxInt64-total {
			return 0, mistake{quoted(text) + " is too long", "write a duration of less than 290 years"}
		}
		if total, rest = total+length, rest[len(term[0]):]; rest == "" {
			return total, nil
		}
	}
}

// durationOf leaves the decimal to time.ParseDuration, which is exact where a float is not.
func durationOf(number string, unit time.Duration) (time.Duration, bool) {
	base := min(unit, time.Hour)
	suffix := strings.TrimPrefix(shortDuration(base), "1")
	length, err := time.ParseDuration(number + suffix)
	factor := int64(unit / base)
	return time.Duration(int64(length) * factor), err == nil && int64(length) <= math.MaxInt64/factor
}

// shortDuration writes 7d and 1h where time.Duration writes 168h0m0s and 1h0m0s.
func shortDuration(d time.Duration) string {
	switch {
	case d == 0 || d%time.Minute != 0:
		return d.String()
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
}

// misleadingZones are real names, which would put most schedules that use them an hour out all summer.
var misleadingZones = map[string]string{
	"EST": "write America/New_York, or America/Panama to stay on standard time",
	"MST": "write America/Denver, or America/Phoenix to stay on standard time",
}

func (v value) timezone(fallback *time.Location) *time.Location {
	if zone, ok := parsed(v, parseTimezone); ok {
		return zone
	}
	return fallback
}

func parseTimezone(name string) (*time.Location, error) {
	if fix, misleads := misleadingZones[strings.ToUpper(name)]; misleads {
		return nil, mistake{strings.ToUpper(name) + " has no daylight saving time", fix}
	}
	if zone := ics.LoadZone(name); zone != nil {
		return zone, nil
	}
	fix := "write an IANA name such as Europe/Berlin or America/New_York, or UTC"
	// The nearest name to an abbreviation or an offset would be another zone altogether.
	if match := nearest(name, ics.ZoneNames()); match != "" && len(name) > 4 && !strings.ContainsAny(name, "+0123456789") {
		fix = "did you mean " + match + "?"
	}
	return nil, mistake{quoted(name) + " is not a time zone", fix}
}
