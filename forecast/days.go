package forecast

import "time"

// pastDays is how many earlier days are compared with today.
const pastDays = 28

// days finds the same wall time on earlier days, so that a clock change does not shift the pattern.
type days struct {
	options Options
	// validUntil ends the half hour for which the rest holds. Clocks change and days begin on the half hour.
	validUntil time.Time
	offset     int
	// lag is the steps back to each earlier day; index 0 is today.
	lag     [pastDays + 1]int
	holiday [pastDays + 1]bool
	weekday time.Weekday
	date    int
}

func (d *days) moveTo(at time.Time) {
	if at.Before(d.validUntil) {
		return
	}
	d.validUntil = at.Truncate(30 * time.Minute).Add(30 * time.Minute)
	local := at.In(d.options.Location)
	_, d.offset = local.Zone()
	d.weekday = local.Weekday()
	date := local.Year()*1000 + local.YearDay()
	for back := range d.lag {
		then := local.AddDate(0, 0, -back)
		d.lag[back] = d.options.steps(at.Sub(then))
		if date != d.date {
			d.holiday[back] = d.options.Holiday(then)
		}
	}
	d.date = date
}

// off reports whether the day so many days ago was a holiday or at a weekend.
func (d *days) off(back int) bool {
	weekday := time.Weekday((int(d.weekday) + 7*pastDays - back) % 7)
	return d.holiday[back] || weekday == time.Saturday || weekday == time.Sunday
}

// weightOf weighs an earlier day by whether it was a working day as today is, or was not.
func (d *days) weightOf(back int) float64 {
	if d.off(back) != d.off(0) {
		return 0.3
	}
	return 1
}

// comparable leaves holidays out of ordinary days' past, and working days out of a holiday's.
func (d *days) comparable(back int) bool {
	if d.holiday[0] {
		return d.off(back)
	}
	return !d.holiday[back]
}

// sameWeekday takes a holiday to be like other holidays and Sundays.
func (d *days) sameWeekday(back int) bool {
	if d.holiday[0] {
		return d.holiday[back] || back%7 == int(d.weekday)
	}
	return back%7 == 0 && !d.holiday[back]
}

// secondOfDay is the wall time of an instant within the present half hour.
func (d *days) secondOfDay(at time.Time) int {
	const seconds = 24 * 60 * 60
	return int(((at.Unix()+int64(d.offset))%seconds + seconds) % seconds)
}
