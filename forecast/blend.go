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

// Accuracy is how a model's own bounds have fared, mostly over the last week.
type Accuracy struct {
	// Coverage is the share of peaks that stayed within their bound.
	Coverage float64
	// CostRatio is the cost of the bounds over that of a fixed headroom; below 1 is better. It is at most 100.
	CostRatio float64
}

// Accuracy reports false until enough bounds have been scored.
func (m *Model) Accuracy() (Accuracy, bool) {
	r := &m.record
	accuracy := Accuracy{Coverage: r.covered.value, CostRatio: 1}
	if r.given.own.value != r.given.fixed.value {
		accuracy.CostRatio = min(100, r.given.own.value/r.given.fixed.value)
	}
	return accuracy, r.covered.seen >= min(r.covered.span, minExamples)
}

// pendingBound is one step's headroom, kept until its horizon has passed. A step in a gap has the zero value.
type pendingBound struct {
	made   bool
	demand float32
	// given is the headroom that was published: fixed or blended.
	given, fixed float64
	// learnt is set if the experts gave advice.
	learnt  bool
	blended mixture
}

// costs is the mean cost of a method beside that of a fixed headroom.
type costs struct{ own, fixed average }

func newCosts(span int) costs { return costs{newAverage(span), newAverage(span)} }

func (c *costs) add(own, fixed float64) {
	c.own.add(own)
	c.fixed.add(fixed)
}

// record keeps the score of a model's bounds.
type record struct {
	quantile float64
	covered  average
	given    costs
	// These are the blend's, whether or not it was in use.
	longRun, shortRun costs
}

func newRecord(options Options) record {
	week, horizon := options.steps(7*day), options.horizon()
	return record{options.Quantile, newAverage(week), newCosts(week), newCosts(500 * horizon), newCosts(25 * horizon)}
}

func (r *record) add(p pendingBound, rise float64) {
	covered, fixedCost := 0.0, pinball(rise-p.fixed, r.quantile)
	if rise <= p.given {
		covered = 1
	}
	r.covered.add(covered)
	r.given.add(pinball(rise-p.given, r.quantile), fixedCost)
	if p.learnt {
		cost := pinball(rise-p.blended.headroom, r.quantile)
		r.longRun.add(cost, fixedCost)
		r.shortRun.add(cost, fixedCost)
	}
}

// losing reports that the blend has cost more than a fixed headroom. A clear lead of late ends that,
// so that one bad hour does not keep it out for days.
func (r *record) losing() bool {
	return r.longRun.own.value > r.longRun.fixed.value && r.shortRun.own.value > 0.9*r.shortRun.fixed.value
}
