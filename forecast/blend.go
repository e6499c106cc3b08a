package forecast

import "math"

// blend weighs the experts by how they have lately done, and corrects the result until it covers its share of peaks.
type blend struct {
	quantile, overlap float64
	weights           advice
	// correction is added to the headroom, in units of the step's scale.
	correction float64
	// discord is how far the experts have lately been from their mean.
	discord average
}

const evenWeight = 1 / float64(len(advice{}))

func newBlend(options Options) blend {
	b := blend{quantile: options.Quantile, overlap: options.overlap(), discord: newAverage(3 * options.horizon())}
	for i := range b.weights {
		b.weights[i] = evenWeight
	}
	return b
}

func (b *blend) headroom(a advice, scale float64) float64 {
	return dot(b.weights[:], a[:]) + b.correction*scale
}

// learn moves weight to the experts that lay on the right side of the blend, by exponentiated gradient descent.
func (b *blend) learn(a advice, blended, rise float64) {
	if rise <= 0 && blended <= 0 {
		return
	}
	slope := b.quantile - 1
	if rise > blended {
		slope = b.quantile
	}
	b.correction = clamp(b.correction+0.015*slope/b.overlap, -2, 4)

	mean, discord := dot(b.weights[:], a[:]), 0.0
	for _, headroom := range a {
		discord += evenWeight * math.Abs(headroom-mean)
	}
	if b.discord.add(discord); b.discord.value == 0 {
		return
	}
	total := 0.0
	for i, headroom := range a {
		b.weights[i] *= math.Exp(0.05 * clamp(slope*(headroom-mean)/b.discord.value, -3, 3) / b.overlap)
		total += b.weights[i]
	}
	// A little weight flows back, so that an expert that was wrong for long can return.
	share := 0.001 / (b.overlap * b.overlap)
	for i := range b.weights {
		b.weights[i] = (1-share)*b.weights[i]/total + share*evenWeight
	}
}
