package ics

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	ical "github.com/arran4/golang-ical"
	"github.com/teambition/rrule-go"
)

const (
	// earliestYear admits the years 1601 and 1604, which stand for "unknown" in Outlook and Apple's calendar.
	earliestYear = 1600
	// yearShift is 19 whole Gregorian cycles. The library searches until the year 9999 for a rule's next
	// match, so rules are run this much later, where a search that finds nothing soon ends.
	yearShift = 7600
	maxPerDay = 48
)

func parameter(property *ical.BaseProperty, name string) string {
	for key, values := range property.ICalParameters {
		if strings.EqualFold(key, name) {
			return strings.Join(values, ",")
		}
	}
	return ""
}

func (r *reader) time(property *ical.BaseProperty, text string) (wallTime, error) {
	t, err := parseTime(text)
	if name := parameter(property, "TZID"); err == nil && name != "" && !t.isDate && t.zone == nil {
		t.zone, err = r.zone(name)
	}
	if err != nil {
		return t, fmt.Errorf("%s: %w", property.IANAToken, err)
	}
	return t, nil
}

var punctuation = strings.NewReplacer("-", "", ":", "", " ", "")

func parseTime(text string) (t wallTime, err error) {
	digits, isUTC := strings.CutSuffix(punctuation.Replace(strings.ToUpper(text)), "Z")
	layout := "20060102T150405"
	if t.isDate = !strings.Contains(digits, "T"); t.isDate {
		layout = "20060102"
	} else if isUTC {
		t.zone = time.UTC
	}
	if t.wall, err = time.Parse(layout, digits); err != nil || t.wall.Year() < earliestYear {
		return t, fmt.Errorf("%.40q is not a date or a time", text)
	}
	return t, nil
}

// zone takes IANA names, also behind a prefix such as /mozilla.org/20050126_1/, and Windows names.
func (r *reader) zone(name string) (*time.Location, error) {
	if zone := r.zones[name]; zone != nil {
		return zone, nil
	}
	zone := ical.WindowsTimezoneToIANA(name)
	parts := strings.Split(name, "/")
	for i := max(0, len(parts)-3); zone == nil && i < len(parts); i++ {
		if tail := strings.Join(parts[i:], "/"); tail != "" && !strings.Contains(strings.ToLower(tail), "local") {
			zone, _ = time.LoadLocation(tail) // nil moves on to a shorter tail
		}
	}
	if zone == nil {
		return nil, fmt.Errorf("%.60q is not an IANA or Windows time zone", name)
	}
	if r.zones == nil {
		r.zones = map[string]*time.Location{}
	}
	r.zones[name] = zone
	return zone, nil
}

// rule runs on the wall clock, which leaves clock changes to scheduler.WallInterval. It is nil if it never matches.
type rule struct{ rule *rrule.RRule }

func parseRule(text string, start wallTime) (rule, error) {
	until := time.Date(9999-yearShift, time.December, 31, 0, 0, 0, 0, time.UTC)
	var parts []string
	for part := range strings.SplitSeq(strings.ToUpper(strings.ReplaceAll(text, " ", "")), ";") {
		if last, isUntil := strings.CutPrefix(part, "UNTIL="); isUntil {
			t, err := parseTime(last)
			if err != nil {
				return rule{}, err
			}
			if until = t.wallIn(start.zone); t.isDate {
				until = until.Add(day - time.Second)
			}
		} else if part != "" {
			parts = append(parts, part)
		}
	}
	option, err := rrule.StrToROption(strings.Join(parts, ";"))
	if err != nil {
		return rule{}, fmt.Errorf("%.80q is not a rule", text)
	}
	if err := checkRule(option, start.wall); err != nil {
		return rule{}, err
	}
	option.Dtstart, option.Until = start.wall.AddDate(yearShift, 0, 0), until.AddDate(yearShift, 0, 0)
	parsed, err := rrule.NewRRule(*option)
	if err != nil {
		return rule{}, err
	}
	if _, matches := parsed.Iterator()(); !matches {
		return rule{}, nil
	}
	return rule{parsed}, nil
}

// checkRule refuses the rules on which the library panics, never returns, or gives millions of occurrences.
func checkRule(option *rrule.ROption, start time.Time) error {
	perDay := max(1, len(option.Byhour)) * max(1, len(option.Byminute)) * max(1, len(option.Bysecond))
	hourly := option.Freq == rrule.HOURLY
	if hourly && len(option.Byhour) == 0 {
		perDay *= 24
	}
	inMonth := option.Freq == rrule.MONTHLY || len(option.Bymonth) > 0
	switch {
	case option.Freq > rrule.HOURLY || perDay > maxPerDay:
		return fmt.Errorf("it repeats more than %d times a day", maxPerDay)
	case hourly && (len(option.Bysetpos) > 0 || len(option.Byhour) > 0 && option.Interval > 1 || start.Year() < 1970):
		return errors.New("this form of hourly rule is not supported")
	case option.Interval > 10_000 || len(option.Byeaster) > 0:
		return errors.New("this form of rule is not supported")
	case slices.ContainsFunc(option.Byweekday, func(day rrule.Weekday) bool {
		return max(day.N(), -day.N()) > 52 || inMonth && max(day.N(), -day.N()) > 5
	}):
		return errors.New("BYDAY counts more weeks than there are")
	}
	return nil
}

func (r rule) starts(before time.Time) iter.Seq[time.Time] {
	return func(yield func(time.Time) bool) {
		if r.rule == nil {
			return
		}
		for next := r.rule.Iterator(); ; {
			shifted, ok := next()
			if start := shifted.AddDate(-yearShift, 0, 0); !ok || !start.Before(before) || !yield(start) {
				return
			}
		}
	}
}
