package forecast

import "time"

// A row's inputs come in three runs: those of the expected peak, then measures of uncertainty,
// which the quantile regression also takes, and then the clock and the level, which no straight line can use.
const (
	expectationInputs = 18 + 5*7
	linearInputs      = expectationInputs + 8 + 5*2
	allInputs         = linearInputs + 6

	secondOfDayInput = linearInputs
)

// row describes one step. Amounts of demand are divided by scale, so that what is learnt
// in calm times still holds in a surge.
type row struct {
	inputs [allInputs]float64
	// scale is the error to be expected at this step.
	scale float64
	// expected and rise are the peak of the horizon less the present demand: as expected, and as it came.
	expected, rise float64
	// atEnd and atRandom are the rise to the last step of the horizon, and to any one of its steps.
	atEnd, atRandom float64
	observed        bool
}

func (t *tracker) describe(r *row, at time.Time) {
	now := float64(t.past[len(t.past)-1].value)
	hourly := t.errorAtThisHour(t.errors[1].value)
	r.scale = 0.2*t.errors[0].value + 0.2*t.errors[1].value + 0.05*t.errors[2].value + 0.4*hourly + 0.25*t.changes[0].value + 0.04*t.unit
	if t.errors[0].seen < t.errors[0].span {
		r.scale += t.unit
	}
	precedents := t.precedents()

	inputs := append(r.inputs[:0], r.scale, now)
	inputs = t.appendRecent(inputs, now)
	for _, p := range precedents {
		inputs = append(inputs, p.peak-now, p.risen-now, p.shifted-now, p.scaled-now, p.latest-now, p.median-now, p.highest-now)
	}
	divide(inputs, r.scale)
	r.expected = t.expected.of(r)
	expected := now + r.expected*r.scale

	inputs = append(inputs, expected-now, t.unit, hourly, t.shortfall.value, t.bias.value)
	for _, e := range t.errors {
		inputs = append(inputs, e.value)
	}
	for _, p := range precedents {
		inputs = append(inputs, p.meanError, p.worstError)
	}
	divide(inputs[expectationInputs:], r.scale)

	second, off := t.days.secondOfDay(at), 0.0
	if t.days.off(0) {
		off = 1
	}
	copy(r.inputs[linearInputs:], []float64{float64(second), float64(second % 3600), off, float64(t.sinceBurst), now, expected})
}

// appendRecent adds the shape of the last few horizons.
func (t *tracker) appendRecent(inputs []float64, now float64) []float64 {
	step := len(t.past) - 1
	for _, lag := range [...]int{1, 2, 3, max(4, t.horizon)} {
		inputs = append(inputs, float64(t.past[max(0, step-lag)].value)-now)
	}
	for _, level := range t.levels {
		inputs = append(inputs, level.value-now)
	}
	for _, change := range t.changes {
		inputs = append(inputs, change.value)
	}
	highest := now
	for back := 1; back <= 36; back++ {
		if peak := float64(t.past[max(0, step-back*t.horizon)].peak); peak > highest {
			highest = peak
		}
		if back == 1 || back == 3 || back == 12 || back == 36 {
			inputs = append(inputs, highest-now)
		}
	}
	return append(inputs, t.peaks.value-now)
}

func (t *tracker) precedents() [5]precedent {
	usual := t.peaks.value
	plain := precedent{usual, usual, usual, usual, usual, usual, usual, t.errors[1].value, t.errors[1].value}
	daily := t.summarise(t.recentDays(), plain)
	similar := t.summarise(t.similarDays(), daily)
	return [...]precedent{
		t.summarise(t.everyCycle(t.cycles[0]), plain),
		t.summarise(t.everyCycle(t.cycles[1]), plain),
		daily,
		similar,
		t.summarise(t.sameWeekdays(), similar),
	}
}

func divide(values []float64, by float64) {
	factor := 1 / by
	for i := range values {
		values[i] *= factor
	}
}
