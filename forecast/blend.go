package forecast

import "math"

// blend weighs the experts by how they have lately done, and corrects the result until it covers its share of peaks.
type blend struct {
	quantile, overlap float64
	weights           advice
	// spread is how far the experts have lately been from their mean.
	spread average
	// correction is added to the headroom, in units of the step's scale.
	correction float64
	// Misses come in runs when a pattern breaks, so the last few are added too. missWeight is the factor on them.
	misses     average
	missWeight float64
}

// mixture is one step's headroom, and what went into it.
type mixture struct {
	headroom      float64
	advice        advice
	scale, misses float64
}

const evenWeight = 1 / float64(len(advice{}))

func newBlend(options Options) blend {
	b := blend{
		quantile: options.Quantile, overlap: options.overlap(), missWeight: 0.5,
		spread: newAverage(3 * options.horizon()), misses: newAverage(3 * options.horizon()),
	}
	for i := range b.weights {
		b.weights[i] = evenWeight
	}
	return b
}

func (b *blend) mix(a advice, scale float64) mixture {
	headroom := dot(b.weights[:], a[:]) + b.correction*scale + b.missWeight*b.misses.value
	return mixture{headroom, a, scale, b.misses.value}
}

// learn takes one step down the cost of a mixture, now that the rise is known.
func (b *blend) learn(m mixture, rise float64) {
	b.misses.add(clamp(rise-m.headroom, 0, 3*m.scale))
	if rise <= 0 && m.headroom <= 0 {
		return
	}
	slope := b.quantile - 1
	if rise > m.headroom {
		slope = b.quantile
	}
	b.correction = clamp(b.correction+0.015*slope/b.overlap, -2, 4)
	b.missWeight = clamp(b.missWeight+0.5*slope*min(3, m.misses/m.scale)/b.overlap, 0, 4)
	b.reweigh(m.advice, slope)
}

// reweigh moves weight to the experts that lay on the right side of the blend, by exponentiated gradient descent.
func (b *blend) reweigh(a advice, slope float64) {
	mean, spread := dot(b.weights[:], a[:]), 0.0
	for _, headroom := range a {
		spread += evenWeight * math.Abs(headroom-mean)
	}
	if b.spread.add(spread); b.spread.value == 0 {
		return
	}
	total := 0.0
	for i, headroom := range a {
		b.weights[i] *= math.Exp(0.05 * clamp(slope*(headroom-mean)/b.spread.value, -3, 3) / b.overlap)
		total += b.weights[i]
	}
	// A little weight flows back, so that an expert that was wrong for long can return.
	share := 0.001 / (b.overlap * b.overlap)
	for i := range b.weights {
		b.weights[i] = (1-share)*b.weights[i]/total + share*evenWeight
	}
}
