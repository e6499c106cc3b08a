package forecast

// hysteresis parts the levels for ordering and keeping, in units of a step's scale, so that noise launches no nodes.
const hysteresis = 0.1

// Target is the demand that is worth having nodes for, ready or on order, where a node takes the lead time to arrive and
// one that is missing costs Quantile/(1-Quantile) times one that is idle. It lies between the demand and the bound of the
// newest sample that was not doubted.
func (m *Model) Target() float64 { return m.target }

// orderAndKeep returns the headroom up to which nodes are ordered, and that up to which those already wanted are kept.
//
// The bound is too high for both, as it covers even a peak of one step. A node that is ordered now helps only at the
// end of the horizon, and one that is kept earns its price by the share of steps in which it is used. The networks
// estimate both, and each estimate is averaged with one from the bound, which has all of the experts behind it.
func (e *experts) orderAndKeep(bound float64, networks estimate, scale float64) (order, keep float64) {
	order = (bound-max(0, networks.peak-networks.atEnd)+networks.atEnd)/2 - hysteresis*scale
	keep = (bound+networks.atRandom)/2 + hysteresis*scale
	return min(bound, e.tidy(order, scale)), min(bound, e.tidy(keep, scale))
}
