package ics

import (
	"errors"
	"fmt"
	"iter"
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

// starts yields the rule's starts within [from, until), in order. The library's iterator is not used, because it
// cannot begin in the middle of a series, nor be stopped while it searches for a date that never comes.
func (r *rule) starts(from, until seconds, work *budget) iter.Seq[seconds] {
	from, until = max(from, r.first), min(until, r.last+1)
	return func(yield func(seconds) bool) {
		if from >= until {
			return
		}
		step := r.interval
		if r.frequency >= rrule.HOURLY {
			step = 1
		}
		period := r.periodOf(from)
		period -= (period - r.periodOf(r.first)) % step
		var found []seconds
		for ; r.startOf(period) < until && !work.spent(); period += step {
			found = r.appendStarts(found[:0], period, work)
			for i, at := range found {
				if at >= from && at < until && allows(r.positions, i+1, i-len(found)) && !yield(at) {
					return
				}
			}
		}
	}
}

// epochWeekday is that of 1 January 1970, counted from Monday.
const epochWeekday = 3

func weekdayOf(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

// periodOf numbers the year, month, week or day that holds a time.
func (r *rule) periodOf(at seconds) int64 {
	switch t := asTime(at); r.frequency {
	case rrule.YEARLY:
		return int64(t.Year())
	case rrule.MONTHLY:
		return int64(t.Year()*12 + int(t.Month()) - 1)
	case rrule.WEEKLY:
		return floorDiv(floorDiv(at, day)+epochWeekday-r.weekStart, 7)
	default:
		return floorDiv(at, day)
	}
}

func (r *rule) startOf(period int64) seconds {
	switch r.frequency {
	case rrule.YEARLY:
		return newYear(int(period))
	case rrule.MONTHLY:
		return time.Date(0, time.Month(period+1), 1, 0, 0, 0, 0, time.UTC).Unix()
	case rrule.WEEKLY:
		return (period*7 - epochWeekday + r.weekStart) * day
	default:
		return period * day
	}
}

func (r *rule) appendStarts(found []seconds, period int64, work *budget) []seconds {
	for date, end := r.startOf(period), r.startOf(period+1); date < end && work.spend(1); date += day {
		t := asTime(date)
		if !allows(r.months, int(t.Month())) {
			date += seconds(daysInMonth(t)-t.Day()) * day
			continue
		}
		if !r.allowsDay(t) || !work.spend(len(r.times)) {
			continue
		}
		for _, clock := range r.times {
			if at := date + seconds(clock); r.allowsTime(at) {
				found = append(found, at)
			}
		}
	}
	return found
}

// allowsTime applies the INTERVAL of an hourly or minutely rule.
func (r *rule) allowsTime(at seconds) bool {
	unit := hour
	if r.frequency == rrule.MINUTELY {
		unit = minute
	}
	return r.frequency < rrule.HOURLY || (floorDiv(at, unit)-floorDiv(r.first, unit))%r.interval == 0
}

func (r *rule) allowsDay(t time.Time) bool {
	if len(r.monthDays) > 0 && !allows(r.monthDays, t.Day(), t.Day()-daysInMonth(t)-1) ||
		len(r.yearDays) > 0 && !allows(r.yearDays, t.YearDay(), t.YearDay()-daysInYear(t)-1) {
		return false
	}
	if len(r.weeks) > 0 {
		// A week belongs to the year of its fourth day.
		fourth := t.AddDate(0, 0, 3-(weekdayOf(t)-int(r.weekStart)+7)%7)
		if nth, fromEnd := nthWeek(fourth.YearDay(), daysInYear(fourth)); !allows(r.weeks, nth, fromEnd) {
			return false
		}
	}
	weekday := weekdayOf(t)
	if plain := allows(r.weekdays, weekdayKey(0, weekday)); plain || r.frequency > rrule.MONTHLY {
		return plain
	}
	nth, fromEnd := nthWeek(t.YearDay(), daysInYear(t))
	if r.countsWeekdaysInMonth() {
		nth, fromEnd = nthWeek(t.Day(), daysInMonth(t))
	}
	return allows(r.weekdays, weekdayKey(nth, weekday), weekdayKey(fromEnd, weekday))
}

func nthWeek(number, days int) (nth, fromEnd int) { return (number-1)/7 + 1, -(days-number)/7 - 1 }

// allows reports whether a sorted list is empty or holds one of the values.
func allows(list []int, values ...int) bool {
	for _, value := range values {
		if _, found := slices.BinarySearch(list, value); found {
			return true
		}
	}
	return len(list) == 0
}

func daysInMonth(t time.Time) int {
	return time.Date(t.Year(), t.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

func daysInYear(t time.Time) int { return int((newYear(t.Year()+1) - newYear(t.Year())) / day) }
