package forecast

import (
	"math"
	"math/rand/v2"
)

const (
	hiddenUnits = 24
	// A network is trained on each example about epochs times, and on at most maxUpdates in all.
	epochs       = 15
	maxUpdates   = 30_000
	learningRate = 0.01
	weightDecay  = 10
)

// inputLayer is a row's inputs as a network takes them, followed by a constant and the time of day as a circle.
type inputLayer [allInputs + 3]float64

// standardiser gives every input about the same spread.
type standardiser struct{ centre, factor [allInputs]float64 }

// squash draws in long tails.
func squash(x float64) float64 { return math.Copysign(2*(math.Sqrt(1+math.Abs(x))-1), x) }

func newStandardiser(examples []example) (s standardiser) {
	var squares [allInputs]float64
	for e := range examples {
		for i, input := range &examples[e].inputs {
			x := squash(input)
			s.centre[i] += x
			squares[i] += x * x
		}
	}
	divide(s.centre[:], float64(len(examples)))
	divide(squares[:], float64(len(examples)))
	for i, centre := range s.centre {
		s.factor[i] = 1 / math.Sqrt(max(0, squares[i]-centre*centre)+0.1)
	}
	return s
}

func (s *standardiser) standardise(r *row) (x inputLayer) {
	for i, input := range &r.inputs {
		x[i] = clamp((squash(input)-s.centre[i])*s.factor[i], -6, 6)
	}
	x[allInputs] = 1
	x[allInputs+1], x[allInputs+2] = math.Sincos(2 * math.Pi * r.inputs[secondOfDayInput] / day.Seconds())
	return x
}

// layer is the hidden units, followed by a constant.
type layer [hiddenUnits + 1]float64

// network has one hidden layer, and learns how the inputs bear on one another.
type network struct {
	hidden [hiddenUnits]inputLayer
	// Nothing uses the median, but through it every example teaches the hidden layer.
	bound, median layer
	// These are the quantiles of a row's atEnd and atRandom.
	atEnd, atRandom layer
}

func fitNetwork(examples []example, inputs []inputLayer, quantile, margin float64, random *rand.Rand) *network {
	n := &network{}
	for i := range n.hidden {
		for j := range n.hidden[i] {
			n.hidden[i][j] = random.NormFloat64() * 0.5 / math.Sqrt(float64(len(n.hidden[i])))
		}
	}
	n.bound[hiddenUnits], n.atEnd[hiddenUnits], n.atRandom[hiddenUnits] = margin, margin, margin

	const decayEvery = 64
	updates := min(maxUpdates, epochs*len(examples))
	for update := range updates {
		pick, rate := random.IntN(len(examples)), learningRate*(1-float64(update)/float64(updates))
		n.descend(&examples[pick].row, &inputs[pick], quantile, rate*min(4, examples[pick].weight))
		if update%decayEvery == 0 {
			n.shrink(1 + decayEvery*rate*weightDecay/float64(len(examples)))
		}
	}
	return n
}

func (n *network) activate(x *inputLayer) (units layer) {
	for i := range n.hidden {
		sum := dot(n.hidden[i][:], x[:])
		units[i] = (sum + math.Abs(sum)) / 2
	}
	units[hiddenUnits] = 1
	return units
}

// estimate is a network's quantiles of the rise: to the peak of the horizon, to its last step, and to any one step.
type estimate struct{ peak, atEnd, atRandom float64 }

func (n *network) of(r *row, x *inputLayer) estimate {
	units := n.activate(x)
	rise := func(output *layer) float64 { return r.scale * (r.expected + dot(output[:], units[:])) }
	return estimate{rise(&n.bound), rise(&n.atEnd), rise(&n.atRandom)}
}

// descend takes one step down the loss of a row.
func (n *network) descend(r *row, x *inputLayer, quantile, rate float64) {
	units, residual := n.activate(x), r.rise-r.expected
	stepOf := func(output *layer, rise float64) float64 {
		if short := rise - r.expected - dot(output[:], units[:]); !costless(rise, short) {
			return rate * roundedSlope(short, 0.1, quantile)
		}
		return 0
	}
	addScaled(n.atEnd[:], stepOf(&n.atEnd, r.atEnd), units[:])
	addScaled(n.atRandom[:], stepOf(&n.atRandom, r.atRandom), units[:])
	boundStep := stepOf(&n.bound, r.rise)
	medianStep := rate * roundedSlope(residual-dot(n.median[:], units[:]), 1, 0.5)
	for i := range n.hidden {
		if units[i] > 0 {
			addScaled(n.hidden[i][:], boundStep*n.bound[i]+medianStep*n.median[i], x[:])
		}
	}
	addScaled(n.bound[:], boundStep, units[:])
	addScaled(n.median[:], medianStep, units[:])
}

func (n *network) shrink(by float64) {
	for i := range n.hidden {
		divide(n.hidden[i][:], by)
	}
	for _, output := range []*layer{&n.bound, &n.median, &n.atEnd, &n.atRandom} {
		divide(output[:hiddenUnits], by)
	}
}
