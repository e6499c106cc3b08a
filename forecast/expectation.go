package forecast

import "math"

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
