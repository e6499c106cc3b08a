package scheduler

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// The parser marks a field that was written as * with this bit.
const cronStarBit = 1 << 63

var (
	cronPart        = regexp.MustCompile(`^(\*|\?|([0-9]+|[A-Za-z]{3})(-([0-9]+|[A-Za-z]{3}))?)(/[0-9]{1,2})?$`)
	cronDayOfRule   = regexp.MustCompile(`(?i)^(L(W|-\d+)?|(\d+|[a-z]{3})(L|W|#\d))$`)
	cronFieldNames  = []string{"minute", "hour", "day of month", "month", "day of week"}
	cronFieldSizes  = []int{60, 24, 31, 12, 7}
	cronDescriptors = []string{"@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"}
)

// cronRecurrence uses only the library's parser. Its Next skips and repeats days around clock changes.
type cronRecurrence struct {
	spec     cron.SpecSchedule
	times    []time.Duration
	duration time.Duration
}

// ParseCron returns a Recurrence that opens for duration at each match of a five-field expression,
// or of @daily and its kin.
func ParseCron(expression string, duration time.Duration) (Recurrence, error) {
	standard, err := standardCron(expression)
	if err != nil {
		return nil, err
	}
	parsed, err := cron.ParseStandard(standard)
	if err != nil {
		return nil, err
	}
	spec := parsed.(*cron.SpecSchedule) // only @every is of another type
	recurrence := cronRecurrence{spec: *spec, duration: duration}
	for minute := range 24 * 60 {
		if hasBit(spec.Hour, minute/60) && hasBit(spec.Minute, minute%60) {
			recurrence.times = append(recurrence.times, time.Duration(minute)*time.Minute)
		}
	}
	if !recurrence.everMatches() {
		return nil, errors.New("that day of the month never occurs in that month")
	}
	return recurrence, nil
}

// standardCron refuses what the parser would panic on or misread, and spells out Sunday as 7.
func standardCron(expression string) (string, error) {
	fields := strings.Fields(expression)
	switch {
	case strings.Contains(expression, "TZ="):
		return "", errors.New("a cron expression takes no time zone; set the window's timezone")
	case len(fields) == 1 && slices.Contains(cronDescriptors, strings.ToLower(fields[0])):
		return strings.ToLower(fields[0]), nil
	case len(fields) > 0 && strings.HasPrefix(fields[0], "@"):
		return "", fmt.Errorf("%s is not one of %s", strings.Join(fields, " "), strings.Join(cronDescriptors, ", "))
	case len(fields) != len(cronFieldNames):
		return "", fmt.Errorf("it has %d fields and needs 5: %s", len(fields), strings.Join(cronFieldNames, ", "))
	}
	for i, field := range fields {
		parts := strings.Split(field, ",")
		for j, part := range parts {
			var err error
			if parts[j], err = standardCronPart(i, part); err != nil {
				return "", fmt.Errorf("%s %q: %w", cronFieldNames[i], part, err)
			}
		}
		fields[i] = strings.Join(parts, ",")
	}
	return strings.Join(fields, " "), nil
}

func standardCronPart(field int, part string) (string, error) {
	if cronDayOfRule.MatchString(part) {
		return "", errors.New(`cron's L, W and # are not supported; for a day such as the month's last, use a calendar whose event has a rule such as RRULE:FREQ=MONTHLY;BYMONTHDAY=-1`)
	}
	if !cronPart.MatchString(part) {
		return "", errors.New("write a number, a range such as 1-5, * or a step such as */2")
	}
	span, stepText, _ := strings.Cut(part, "/")
	step := 1
	if stepText != "" {
		step, _ = strconv.Atoi(stepText) // the pattern admits two digits
	}
	if step < 1 || step > cronFieldSizes[field] {
		return "", fmt.Errorf("the step must be from 1 to %d", cronFieldSizes[field])
	}
	first, last, isRange := strings.Cut(span, "-")
	if cronFieldNames[field] != "day of week" || first == "*" || first == "?" || !isRange && first != "7" {
		return part, nil
	}
	if !isRange {
		last = first
	}
	return weekdayList(first, last, step)
}

// weekdayList spells a range out, because the parser takes neither 7 nor a range that wraps.
func weekdayList(first, last string, step int) (string, error) {
	from, to := weekdayNumber(first), weekdayNumber(last)
	if from < 0 || to < 0 {
		return "", errors.New("a weekday is 0 to 7, or sun to sat")
	}
	if to < from {
		to += 7
	}
	var days []string
	for weekday := from; weekday <= to; weekday += step {
		days = append(days, strconv.Itoa(weekday%7))
	}
	return strings.Join(days, ","), nil
}

func weekdayNumber(text string) int {
	if number, err := strconv.Atoi(text); err == nil && number <= 7 {
		return number
	}
	return slices.Index([]string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}, strings.ToLower(text))
}

func hasBit(set uint64, bit int) bool { return set&(1<<bit) != 0 }

func (c cronRecurrence) matches(date time.Time) bool {
	if !hasBit(c.spec.Month, int(date.Month())) {
		return false
	}
	dayOfMonth, dayOfWeek := hasBit(c.spec.Dom, date.Day()), hasBit(c.spec.Dow, int(date.Weekday()))
	if (c.spec.Dom|c.spec.Dow)&cronStarBit != 0 {
		return dayOfMonth && dayOfWeek
	}
	return dayOfMonth || dayOfWeek
}

// everMatches tries a leap year, which holds every date, and every weekday in every month.
func (c cronRecurrence) everMatches() bool {
	for date := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC); date.Year() == 2000; date = date.Add(day) {
		if c.matches(date) {
			return true
		}
	}
	return false
}

func (c cronRecurrence) occurrences(span Interval, zone *time.Location, _ map[string]Calendar) []Interval {
	return slices.Collect(c.each(span, zone))
}

// openings joins occurrences as they come, because a year can have half a million.
func (c cronRecurrence) openings(span Interval, zone *time.Location, admits func(start time.Time) bool) []Interval {
	var found []Interval
	for next := range c.each(span, zone) {
		switch last := len(found) - 1; {
		case !admits(next.Start) || c.duration <= 0:
		case last >= 0 && next.End.After(found[last].End) && !next.Start.After(found[last].End):
			found[last].End = next.End
		default:
			found = append(found, next)
		}
	}
	return merged(found)
}

// each yields the occurrences that overlap span, in order except around a clock change.
func (c cronRecurrence) each(span Interval, zone *time.Location) iter.Seq[Interval] {
	return func(yield func(Interval) bool) {
		open := func(start time.Time) bool {
			occurrence := Interval{start, start.Add(c.duration)}
			return !occurrence.overlaps(span) || yield(occurrence)
		}
		for midnight := range startDays(span, day+c.duration) {
			if !c.matches(midnight) {
				continue
			}
			before, after := offset(midnight.Add(-day), zone), offset(midnight.Add(2*day), zone)
			for _, timeOfDay := range c.times {
				wall := midnight.Add(timeOfDay)
				first, second := wall.Add(-before), wall.Add(-after)
				if before != after {
					first = instant(wall, zone)
				}
				// An expression for every hour means real hours, so it also matches in the one that the clocks repeat.
				again := c.spec.Hour&cronStarBit != 0 && second.After(first) && offset(second, zone) == after
				if !open(first) || again && !open(second) {
					return
				}
			}
		}
	}
}
