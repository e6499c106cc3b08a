package ics

import (
	"iter"
	"slices"
	"time"

	"github.com/teambition/rrule-go"
)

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
