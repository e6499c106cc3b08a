package forecast

import "slices"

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
