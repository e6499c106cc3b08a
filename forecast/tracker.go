package forecast

import (
	"math"
	"math/rand/v2"
	"time"
)

// pastStep is what is kept of one step. Single precision halves the memory.
type pastStep struct {
	// value repeats the one before through a gap, and level is its short average.
	value, level float32
	// peak is the highest value of the horizon that follows.
	peak float32
	// residual is the peak less the expected one. It is NaN until that is known, and for good in a gap.
	residual    float32
	recentError float32
}

// tracker walks through demand one step at a time, and describes each step by what came before it.
type tracker struct {
	options Options
	horizon int
	// unit is the mean distance from demand to the coming peak. It keeps scales above zero.
	unit   float64
	cycles [2]int

	past []pastStep
	days days
	// waiting is a ring of the steps whose horizon has not passed.
	waiting []row
	// gaps counts the missing steps within the last horizon.
	gaps int

	// These averages run from the shortest span to the longest.
	levels     [4]average
	changes    [3]average
	errors     [3]average
	shortfall  average
	bias       average
	peaks      average
	distance   [pastDays + 1]average
	sinceBurst int
	expected   expectation

	analogs [pastDays]analog
	random  *rand.Rand
}

func newTracker(options Options, history []float32, unit float64, room int) *tracker {
	horizon, hour := options.horizon(), options.steps(time.Hour)
	t := &tracker{
		options: options, horizon: horizon, unit: unit,
		past:     make([]pastStep, 0, len(history)+room),
		days:     days{options: options},
		waiting:  make([]row, horizon+1),
		expected: newExpectation(options),
		random:   rand.New(rand.NewPCG(2, uint64(len(history)))),
	}
	t.cycles[0] = (horizon + hour - 1) / hour * hour
	t.cycles[1] = findCycle(history, max(horizon, 3), min(options.steps(13*time.Hour), 800))
	for i, span := range []int{max(2, horizon/2), 3 * horizon, 12 * horizon, 72 * horizon} {
		t.levels[i] = newAverage(span)
	}
	for i, span := range []int{max(2, horizon/2), 3 * horizon, 12 * horizon} {
		t.changes[i] = newAverage(span)
	}
	for i, span := range []int{2 * horizon, 20 * horizon, 150 * horizon} {
		t.errors[i] = newAverage(span)
	}
	t.shortfall, t.bias, t.peaks = newAverage(12*horizon), newAverage(2*horizon), newAverage(8*horizon)
	for back := range t.distance {
		t.distance[back] = newAverage(options.steps(8 * time.Hour))
	}
	return t
}

// advance takes the next step's demand, which may be NaN at any step but the first. It returns that step's row, and
// the row whose horizon has just passed. Either is nil in a gap, and both are valid until the next call.
func (t *tracker) advance(at time.Time, value float32) (present, settled *row) {
	step := len(t.past)
	t.days.moveTo(at)
	present = &t.waiting[step%len(t.waiting)]
	present.observed = !missing(value)
	if present.observed {
		t.follow(float64(value))
	} else {
		t.gaps++
		value = t.past[step-1].value
	}
	t.past = append(t.past, pastStep{value: value, level: float32(t.levels[0].value), peak: value, residual: float32(math.NaN())})
	if step >= t.horizon {
		settled = t.settle(step - t.horizon)
	}
	if !present.observed {
		return nil, settled
	}
	t.describe(present, at)
	return present, settled
}

// follow updates the averages of demand itself.
func (t *tracker) follow(value float64) {
	step := len(t.past)
	for i := range t.levels {
		t.levels[i].add(value)
	}
	if step == 0 {
		return
	}
	change := value - float64(t.past[step-1].value)
	if t.sinceBurst++; change > 3*t.changes[2].value+t.unit/2 {
		t.sinceBurst = 0
	}
	for i := range t.changes {
		t.changes[i].add(math.Abs(change))
	}
	for back := 1; back <= pastDays && t.days.lag[back] <= step; back++ {
		t.distance[back].add(math.Abs(t.levels[0].value - float64(t.past[step-t.days.lag[back]].level)))
	}
}

// settle learns from the step whose horizon has just passed.
func (t *tracker) settle(step int) *row {
	then, settled := &t.past[step], &t.waiting[step%len(t.waiting)]
	peak := t.past[step+1].value
	for i := step + 2; i < len(t.past); i++ {
		if value := t.past[i].value; value > peak {
			peak = value
		}
	}
	then.peak = peak
	if !settled.observed {
		t.gaps--
		return nil
	}
	if 2*t.gaps > t.horizon {
		return nil
	}
	settled.rise = float64(peak-then.value) / settled.scale
	settled.atEnd = float64(t.past[step+t.horizon].value-then.value) / settled.scale
	settled.atRandom = float64(t.past[step+1+t.random.IntN(t.horizon)].value-then.value) / settled.scale
	residual := (settled.rise - settled.expected) * settled.scale
	for i := range t.errors {
		t.errors[i].add(math.Abs(residual))
	}
	t.shortfall.add(max(0, residual))
	t.bias.add(residual)
	t.peaks.add(float64(peak))
	then.residual, then.recentError = float32(residual), float32(t.errors[0].value)
	t.expected.learn(settled)
	return settled
}

// expectation predicts the typical rise by robust least squares, learnt as the steps pass.
// Every step informs it, whereas a high quantile learns only from the few that exceed it.
// It predicts each step before it learns from it, so its errors measure the uncertainty.
type expectation struct {
	gram            gram
	moments         [expectationInputs]float64
	coefficients    [expectationInputs]float64
	ridge, halfLife float64
	seen, unsolved  int
}

func newExpectation(options Options) expectation {
	return expectation{
		gram:     newGram(expectationInputs),
		ridge:    30 * options.overlap(),
		halfLife: float64(options.steps(day)) * 3,
	}
}

func (e *expectation) of(r *row) float64 { return dot(e.coefficients[:], r.inputs[:]) }

func (e *expectation) learn(r *row) {
	inputs := r.inputs[:expectationInputs]
	// An outlier, in the outcome or the inputs, must not outweigh the ordinary steps.
	size := math.Sqrt(dot(inputs[2:], inputs[2:]) / expectationInputs)
	weight := min(1, 2/math.Abs(r.rise-r.expected)) * min(1, 4/size)
	e.gram.add(inputs, weight)
	addScaled(e.moments[:], weight*r.rise, inputs)

	e.seen++
	if e.unsolved++; e.unsolved < min(e.seen/50, 120) {
		return
	}
	faded := math.Exp2(float64(e.unsolved) / e.halfLife)
	divide(e.gram.sums, faded)
	divide(e.moments[:], faded)
	e.coefficients, e.unsolved = e.moments, 0
	e.gram.solve(e.coefficients[:], e.ridge)
}
