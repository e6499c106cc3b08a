package ledger

import (
	"time"

	"github.com/forewarm/forewarm/scheduler"
)

const secondsPerDay = 24 * 60 * 60

// Day is a calendar date, as the days since 1970-01-01. It has no time zone.
type Day int32

// DayOf is the date of an instant in a zone.
func DayOf(at time.Time, zone *time.Location) Day {
	year, month, day := at.In(zone).Date()
	return Day(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

// ParseDay reads 2027-01-31.
func ParseDay(text string) (Day, error) {
	date, err := time.Parse(time.DateOnly, text)
	return DayOf(date, time.UTC), err
}

func (d Day) date() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

func (d Day) String() string { return d.date().Format(time.DateOnly) }

// Month is the whole month that the day is in.
func (d Day) Month() Days {
	first := d.date().AddDate(0, 0, 1-d.date().Day())
	return Days{DayOf(first, time.UTC), DayOf(first.AddDate(0, 1, -1), time.UTC)}
}

// Days is a range with both ends included.
type Days struct{ First, Last Day }

// Has reports whether the day is in the range.
func (d Days) Has(day Day) bool { return d.First <= day && day <= d.Last }

func (d Days) overlaps(other Days) bool { return d.First <= other.Last && other.First <= d.Last }

// In gives the instants at which the range begins and ends in a zone, where a day may have 23 or 25 hours.
func (d Days) In(zone *time.Location) scheduler.Interval {
	return scheduler.WallInterval(d.First.date(), (d.Last + 1).date(), zone)
}
