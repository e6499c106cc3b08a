package forecast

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
