package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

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
