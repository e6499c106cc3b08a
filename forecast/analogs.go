package forecast

import (
	"math"
	"slices"
	"time"
)

// analog is an earlier step that resembles the present one: the same time yesterday, for one.
type analog struct {
	step   int
	weight float64
}

// precedent sums up what followed a set of analogs. Each peak is an estimate of the coming one.
type precedent struct {
	// peak is their mean as it was; risen is moved by the change in demand since, shifted by the
	// change in its level, and scaled by the ratio of the levels.
	peak, risen, shifted, scaled float64
	// latest, median and highest are among the shifted peaks of the first few.
	latest, median, highest float64
	// meanError and worstError are those of the expected peak at the analogs.
	meanError, worstError float64
}

const (
	// fewAnalogs is how many go into a median or a maximum.
	fewAnalogs = 7
	// fading is the weight of an analog beside the one after it.
	fading = 0.8
)

// summarise falls back to otherwise if there are no analogs.
func (t *tracker) summarise(analogs []analog, otherwise precedent) precedent {
	if len(analogs) == 0 {
		return otherwise
	}
	now := t.past[len(t.past)-1]
	var total, peak, value, level, meanError, worstError float64
	var few [fewAnalogs]float64
	for i, a := range analogs {
		then := &t.past[a.step]
		total += a.weight
		peak += a.weight * float64(then.peak)
		value += a.weight * float64(then.value)
		level += a.weight * float64(then.level)
		meanError += a.weight * abs(then.residual)
		if i < fewAnalogs {
			few[i] = float64(then.peak - then.level + now.level)
			if residual := float64(then.residual); residual > worstError {
				worstError = residual
			}
		}
	}
	peak, value, level = peak/total, value/total, level/total
	latest, count := few[0], min(len(analogs), fewAnalogs)
	slices.Sort(few[:count])
	return precedent{
		peak:       peak,
		risen:      peak - value + float64(now.value),
		shifted:    peak - level + float64(now.level),
		scaled:     peak * min(4, (float64(now.level+now.value)+t.unit)/(level+value+t.unit)),
		latest:     latest,
		median:     (few[(count-1)/2] + few[count/2]) / 2,
		highest:    few[count-1],
		meanError:  meanError / total,
		worstError: worstError,
	}
}

// withAnalog adds the step that lies lag back, if what followed it is known.
func (t *tracker) withAnalog(analogs []analog, lag int, weight float64) []analog {
	if step := len(t.past) - 1 - lag; step >= 0 && lag >= 0 && !missing(t.past[step].residual) {
		return append(analogs, analog{step, weight})
	}
	return analogs
}

func (t *tracker) everyCycle(cycle int) []analog {
	analogs, weight := t.analogs[:0], 1.0
	for turn := 1; turn <= 20; turn++ {
		analogs = t.withAnalog(analogs, turn*cycle, weight)
		weight *= fading
	}
	return analogs
}

func (t *tracker) recentDays() []analog {
	analogs, weight := t.analogs[:0], 1.0
	for back := 1; back <= 14; back++ {
		if t.days.comparable(back) {
			analogs = t.withAnalog(analogs, t.days.lag[back], weight)
			weight *= fading
		}
	}
	return analogs
}

func (t *tracker) sameWeekdays() []analog {
	analogs := t.analogs[:0]
	for back := 1; back <= pastDays; back++ {
		if t.days.sameWeekday(back) {
			analogs = t.withAnalog(analogs, t.days.lag[back], 1)
		}
	}
	return analogs
}

// similarDays favours the days whose last few hours went like today's, which finds holidays that no calendar names.
func (t *tracker) similarDays() []analog {
	analogs := t.analogs[:0]
	for back := 1; back <= pastDays; back++ {
		if t.distance[back].seen == 0 {
			continue
		}
		nearness := t.unit / (t.distance[back].value + 0.05*t.unit)
		weight := nearness * nearness * nearness * nearness * t.days.weightOf(back)
		analogs = t.withAnalog(analogs, t.days.lag[back], weight)
	}
	return analogs
}

// errorAtThisHour is the mean error around this time on recent days.
func (t *tracker) errorAtThisHour(otherwise float64) float64 {
	sum, total := otherwise, 1.0
	for back := 1; back <= 14; back++ {
		step := len(t.past) - 1 - t.days.lag[back] + int(t.errors[0].span)/2
		if step >= 0 && step < len(t.past) && !missing(t.past[step].residual) {
			weight := t.days.weightOf(back)
			sum += weight * float64(t.past[step].recentError)
			total += weight
		}
	}
	return sum / total
}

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

// findCycle returns the lag, in steps, at which the changes in demand best repeat themselves.
// It finds what the hour, the day and the week do not cover: a job every 7, 45 or 240 minutes.
func findCycle(history []float32, shortest, longest int) int {
	history = history[max(0, len(history)-6*longest):]
	longest = min(longest, len(history)/3)
	changes := make([]float64, len(history))
	for i := 1; i < len(history); i++ {
		if change := float64(history[i] - history[i-1]); !math.IsNaN(change) {
			// The root keeps one huge burst from drowning many ordinary ones.
			changes[i] = math.Copysign(math.Sqrt(math.Abs(change)), change)
		}
	}
	likeness := make([]float64, 2*longest+1)
	for lag := shortest; lag < len(likeness); lag++ {
		likeness[lag] = dot(changes[lag:], changes) / float64(len(changes)-lag)
	}
	best, bestScore := shortest, 0.0
	for lag := shortest; lag <= longest; lag++ {
		// A multiple of the cycle repeats as well as the cycle does, so a longer lag must be clearly better.
		if score := likeness[lag] + likeness[2*lag]; score > 1.1*bestScore {
			best, bestScore = lag, score
		}
	}
	return best
}
