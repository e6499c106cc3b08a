package forecast

import "math"

// linear is a quantile regression of what the expectation leaves over.
type linear [linearInputs]float64

func (l *linear) of(r *row) float64 { return r.expected + dot(l[:], r.inputs[:]) }

// regression fits a linear by Newton steps on the pinball loss, rounded off over a band that holds the
// nearest examples. Only those enter the curvature, which makes a step cheap.
type regression struct {
	examples        []example
	quantile, ridge float64
	// The ridge pulls the model towards prior, a constant margin.
	model, prior linear
	// shortfalls is how far the model falls short of each example.
	shortfalls []float64
	scratch    []weighted
	curvature  gram
}

func fitLinear(examples []example, quantile, ridge float64) linear {
	r := regression{
		examples: examples, quantile: quantile, ridge: ridge,
		shortfalls: residualsOf(examples), scratch: make([]weighted, len(examples)), curvature: newGram(linearInputs),
	}
	r.recentre()
	r.prior = r.model
	for range 6 {
		for i, short := range r.shortfalls {
			r.scratch[i] = weighted{math.Abs(short), 1}
		}
		band := max(weightedQuantile(r.scratch, 0.2), 0.01)
		r.move(r.direction(band), band)
	}
	r.recentre()
	return r.model
}

// recentre shifts the model until it covers exactly its share of the examples, which rounding the loss upsets.
func (r *regression) recentre() {
	for i, short := range r.shortfalls {
		r.scratch[i] = weighted{short, r.examples[i].weight}
	}
	shift := weightedQuantile(r.scratch, r.quantile)
	r.model[0] += shift
	for i := range r.shortfalls {
		r.shortfalls[i] -= shift
	}
}

func (r *regression) direction(band float64) (step linear) {
	for i := range step {
		step[i] = r.ridge * (r.prior[i] - r.model[i])
	}
	clear(r.curvature.sums)
	for i, short := range r.shortfalls {
		e := &r.examples[i]
		if costless(e.rise, short) {
			continue
		}
		addScaled(step[:], e.weight*roundedSlope(short, band, r.quantile), e.inputs[:])
		if math.Abs(short) < band {
			r.curvature.add(e.inputs[:], e.weight/(2*band))
		}
	}
	r.curvature.solve(step[:], r.ridge)
	return step
}

// move follows step for as long as the loss falls, which it finds by bisection.
func (r *regression) move(step linear, band float64) {
	moves := make([]float64, len(r.examples))
	for i := range moves {
		moves[i] = dot(step[:], r.examples[i].inputs[:])
	}
	pull := dot(r.prior[:], step[:]) - dot(r.model[:], step[:])
	low, high := 0.0, 2.0
	for range 9 {
		length := (low + high) / 2
		descent := r.ridge * (pull - length*dot(step[:], step[:]))
		for i, move := range moves {
			if e, short := &r.examples[i], r.shortfalls[i]-length*move; !costless(e.rise, short) {
				descent += e.weight * move * roundedSlope(short, band, r.quantile)
			}
		}
		if descent > 0 {
			low = length
		} else {
			high = length
		}
	}
	addScaled(r.model[:], low, step[:])
	addScaled(r.shortfalls, -low, moves)
}
