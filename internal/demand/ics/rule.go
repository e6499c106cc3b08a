package ics

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/teambition/rrule-go"
)

// rule is an RRULE. It runs on the wall clock, which leaves clock changes to scheduler.WallInterval.
type rule struct {
	frequency rrule.Frequency
	interval  int64
	// weekStart counts from Monday, as 0.
	weekStart int64
	// These are sorted. An empty one allows everything, and a negative number counts from the end.
	months, weeks, yearDays, monthDays, weekdays, positions []int
	// times are the seconds of the day, sorted.
	times []int32

	// first and last bound the starts.
	first, last seconds
	// lastInstant also bounds them, if UNTIL is in UTC and the series has no zone. Otherwise it is 0.
	lastInstant seconds
}

// weekdayKey stands for "the nth Tuesday", or with an nth of 0 for every Tuesday.
func weekdayKey(nth, weekday int) int { return nth*7 + weekday }

func (r *reader) rule(text string, start wallTime) (*rule, error) {
	var parts []string
	until := ""
	for part := range strings.SplitSeq(strings.ToUpper(strings.ReplaceAll(text, " ", "")), ";") {
		if name, value, _ := strings.Cut(part, "="); name == "UNTIL" {
			until = value
		} else if value = strings.Trim(value, ","); value != "" && !strings.HasPrefix(name, "X-") && part != "RSCALE=GREGORIAN" {
			parts = append(parts, name+"="+value)
		}
	}
	option, err := rrule.StrToROption(strings.Join(parts, ";"))
	if err != nil {
		return nil, fmt.Errorf("%.80q is not a rule", text)
	}
	if start.isDate {
		// RFC 5545 has these ignored in a series of whole days. Some exports write them all the same.
		option.Byhour, option.Byminute, option.Bysecond = nil, nil, nil
	}
	parsed, err := newRule(option, start.wall)
	if err != nil {
		return nil, err
	}
	// Times take memory, so each costs more than a step.
	r.budget.spend(4 * len(parsed.times))
	if until != "" {
		last, err := parseTime(until)
		if err != nil {
			return nil, err
		}
		parsed.last, parsed.lastInstant = r.lastStart(start, last)
	}
	if left := option.Count; left > 0 {
		for at := range parsed.starts(parsed.first, newYear(lastYear), &r.budget) {
			if left--; left == 0 {
				parsed.last = at
				break
			}
		}
	}
	return parsed, nil
}

// lastStart reads an UNTIL.
func (r *reader) lastStart(first, until wallTime) (wall, instant seconds) {
	if until.isDate {
		return until.wall + day - 1, 0
	}
	if first.zone != nil || until.zone == nil {
		return until.wallIn(first.zone), 0
	}
	if first.isDate {
		if date, ok := r.localMidnight(until); ok {
			return date, 0
		}
		// Google and Apple end a series one second before a local midnight.
		if date, ok := r.localMidnight(wallTime{wall: until.wall + 1, zone: time.UTC}); ok {
			return date - 1, 0
		}
	}
	return until.wall + day, until.wall
}

func newRule(o *rrule.ROption, first seconds) (*rule, error) {
	if o.Interval < 0 || o.Interval > 10_000 || len(o.Byeaster) > 0 || o.Freq >= rrule.HOURLY && len(o.Bysetpos) > 0 {
		return nil, errors.New("this form of rule is not supported")
	}
	err := errors.Join(
		sortWithin("BYMONTH", &o.Bymonth, 1, 12), sortWithin("BYWEEKNO", &o.Byweekno, -53, 53), sortWithin("BYYEARDAY", &o.Byyearday, -366, 366),
		sortWithin("BYMONTHDAY", &o.Bymonthday, -31, 31), sortWithin("BYSETPOS", &o.Bysetpos, -366, 366),
		sortWithin("BYHOUR", &o.Byhour, 0, 23), sortWithin("BYMINUTE", &o.Byminute, 0, 59), sortWithin("BYSECOND", &o.Bysecond, 0, 59),
	)
	if err != nil {
		return nil, err
	}
	r := &rule{
		frequency: o.Freq, interval: int64(max(1, o.Interval)), weekStart: int64(o.Wkst.Day()), first: first, last: never,
		months: o.Bymonth, weeks: o.Byweekno, yearDays: o.Byyearday, monthDays: o.Bymonthday, positions: o.Bysetpos,
	}
	if err := r.setWeekdays(o.Byweekday); err != nil {
		return nil, err
	}
	if len(r.weeks)+len(r.yearDays)+len(r.monthDays)+len(r.weekdays) == 0 {
		r.repeatFirstDay()
	}
	return r, r.setTimes(o)
}

func sortWithin(name string, list *[]int, least, most int) error {
	slices.Sort(*list)
	*list = slices.Compact(*list)
	for _, n := range *list {
		if n < least || n > most || n == 0 && least < 0 {
			return fmt.Errorf("%s cannot be %d", name, n)
		}
	}
	return nil
}

func (r *rule) countsWeekdaysInMonth() bool { return r.frequency == rrule.MONTHLY || len(r.months) > 0 }

func (r *rule) setWeekdays(weekdays []rrule.Weekday) error {
	for _, weekday := range weekdays {
		nth := weekday.N()
		if nth < -53 || nth > 53 || r.countsWeekdaysInMonth() && (nth < -5 || nth > 5) {
			return errors.New("BYDAY counts more weeks than there are")
		}
		if r.frequency > rrule.MONTHLY {
			nth = 0
		}
		r.weekdays = append(r.weekdays, weekdayKey(nth, weekday.Day()))
	}
	slices.Sort(r.weekdays)
	return nil
}

// repeatFirstDay completes a rule that names no days.
func (r *rule) repeatFirstDay() {
	first := asTime(r.first)
	if r.frequency == rrule.YEARLY && len(r.months) == 0 {
		r.months = []int{int(first.Month())}
	}
	if r.frequency <= rrule.MONTHLY {
		r.monthDays = []int{first.Day()}
	} else if r.frequency == rrule.WEEKLY {
		r.weekdays = []int{weekdayKey(0, weekdayOf(first))}
	}
}

func (r *rule) setTimes(o *rrule.ROption) error {
	values := func(written []int, frequency rrule.Frequency, size, ofFirst int) []int {
		if len(written) > 0 {
			return written
		}
		if r.frequency < frequency {
			return []int{ofFirst}
		}
		all := make([]int, size)
		for i := range all {
			all[i] = i
		}
		return all
	}
	h, m, s := asTime(r.first).Clock()
	hours, minutes, secs := values(o.Byhour, rrule.HOURLY, 24, h), values(o.Byminute, rrule.MINUTELY, 60, m), values(o.Bysecond, rrule.SECONDLY, 60, s)
	count, allowed := int64(len(hours)*len(minutes)*len(secs)), int64(maxPerDay)
	if r.frequency >= rrule.HOURLY {
		allowed = min(maxPerDay*r.interval, day/minute)
	}
	if count > allowed || r.frequency == rrule.SECONDLY {
		return fmt.Errorf("it repeats by the second, or more than %d times a day", maxPerDay)
	}
	for _, h := range hours {
		for _, m := range minutes {
			for _, s := range secs {
				r.times = append(r.times, int32(h*3600+m*60+s))
			}
		}
	}
	return nil
}
