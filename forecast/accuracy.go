package forecast

// Accuracy is how a model's own bounds have fared, mostly over the last week.
type Accuracy struct {
	// Coverage is the share of peaks that stayed within their bound.
	Coverage float64
	// CostRatio is the cost of the bounds over that of a fixed headroom; below 1 is better. It is at most 100.
	CostRatio float64
}

// Accuracy reports false until enough bounds have been judged.
func (m *Model) Accuracy() (Accuracy, bool) {
	r := &m.record
	accuracy := Accuracy{Coverage: r.covered.value, CostRatio: 1}
	if r.cost.value != r.fixedCost.value {
		accuracy.CostRatio = min(100, r.cost.value/r.fixedCost.value)
	}
	return accuracy, r.covered.seen >= min(r.covered.span, minExamples)
}

// promise is one step's headroom, kept until its horizon has passed. A step in a gap has the zero value.
type promise struct {
	made   bool
	demand float32
	// given is the headroom that was published: fixed or blended.
	given, fixed float64
	// learnt is set if the experts gave advice.
	learnt  bool
	blended mixture
}

// record keeps the score of a model's promises.
type record struct {
	quantile                 float64
	covered, cost, fixedCost average
	// recentCost is that of the blend, whether or not it was in use.
	recentCost, recentFixedCost average
}

func newRecord(options Options) record {
	week, recent := newAverage(options.steps(7*day)), newAverage(500*options.horizon())
	return record{options.Quantile, week, week, week, recent, recent}
}

func (r *record) add(p promise, rise float64) {
	covered := 0.0
	if rise <= p.given {
		covered = 1
	}
	r.covered.add(covered)
	r.cost.add(pinball(rise-p.given, r.quantile))
	r.fixedCost.add(pinball(rise-p.fixed, r.quantile))
	if p.learnt {
		r.recentCost.add(pinball(rise-p.blended.headroom, r.quantile))
		r.recentFixedCost.add(pinball(rise-p.fixed, r.quantile))
	}
}

// losing reports that the blend has lately cost more than a fixed headroom.
func (r *record) losing() bool { return r.recentCost.value > r.recentFixedCost.value }
