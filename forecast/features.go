package forecast

import (
	"math"
	"math/rand/v2"
	"time"
)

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

const (
	// minExamples is the fewest from which anything but a fixed headroom is learnt.
	minExamples = 30
	// maxExamples is about the most that a fit takes. Neighbouring steps say much the same.
	maxExamples     = 6000
	exampleHalfLife = 8 * day
)

// example is a row to learn from. The weights of a set have a mean of one.
type example struct {
	row
	weight float64
}

// collectExamples walks the tracker through history, which ends at last. It favours recent steps.
func collectExamples(t *tracker, history []float32, last time.Time, random *rand.Rand) (examples []example, present *row) {
	halfLife := float64(t.options.steps(exampleHalfLife))
	recency := func(step int) float64 { return math.Exp2(float64(step-len(history)) / halfLife) }
	share := maxExamples / (halfLife / math.Ln2 * (1 - recency(0)))
	examples = make([]example, 0, min(len(history), maxExamples*21/20))
	// The first steps have no yesterday to look back to, so they say little about later ones.
	settledIn := min(t.options.steps(day), len(history)/4)
	total := 0.0
	for step, value := range history {
		var settled *row
		present, settled = t.advance(last.Add(time.Duration(step+1-len(history))*t.options.Step), value)
		if settled == nil || step < settledIn {
			continue
		}
		if chance := share * recency(step); random.Float64() < chance {
			// Costs grow with the scale, but weighing by all of it would let a few busy steps decide.
			weight := max(1, chance) * math.Pow(settled.scale/t.unit, 0.75)
			examples = append(examples, example{*settled, weight})
			total += weight
		}
	}
	for i := range examples {
		examples[i].weight *= float64(len(examples)) / total
	}
	return examples, present
}

// residualsOf returns how far each example's peak lay above the expected one.
func residualsOf(examples []example) []float64 {
	residuals := make([]float64, len(examples))
	for i := range examples {
		residuals[i] = examples[i].rise - examples[i].expected
	}
	return residuals
}
