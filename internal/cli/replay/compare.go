package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/forewarm/forewarm/forecast"
)

// Method is a way to keep headroom.
type Method string

// The methods. MethodPolicy is a pool's windows, forecast, delays and caps together.
const (
	MethodNone       Method = "none"
	MethodPercentage Method = "percentage"
	MethodFixed      Method = "fixed"
	MethodWindows    Method = "windows"
	MethodForecast   Method = "forecast"
	MethodPolicy     Method = "policy"
)

// Comparison scores each method where a node that is missing costs Quantile, and one that is idle the rest of 1.
type Comparison struct {
	Quantile float64 `json:"quantile"`
	Methods  []Score `json:"methods"`
}

// Score is how one method's headroom met the peaks of the lead time.
type Score struct {
	Method Method `json:"method"`
	// Setting is the best with hindsight: nodes for a fixed headroom, and percent for a percentage.
	Setting         *float64 `json:"setting,omitempty"`
	WaitedNodeHours float64  `json:"waitedNodeHours"`
	IdleNodeHours   float64  `json:"idleNodeHours"`
	// Coverage is the share of samples whose peak stayed within the headroom.
	Coverage float64 `json:"coverage"`
	// CostRatio is over the cost of the best fixed headroom. It is null if that costs nothing.
	CostRatio *float64 `json:"costRatio"`
}

// need is a sample that can be scored, and how far demand rose within the lead time after it.
type need struct {
	sample       int
	demand, rise float64
}

// wholeSteps rounds a duration up.
func (b Backtest) wholeSteps(d time.Duration) time.Duration {
	return (d + b.Options.Step - 1).Truncate(b.Options.Step)
}

// needsFrom leaves out the samples whose lead time holds a gap.
func (b Backtest) needsFrom(start time.Time) (needs []need) {
	step := b.Options.Step
	horizon := max(step, b.wholeSteps(b.Options.Lead))
	for i, sample := range b.Samples {
		if sample.At.Before(start) {
			continue
		}
		peak, last, end := sample.Value, sample.At, sample.At.Add(horizon+step/2)
		for _, later := range b.Samples[i+1:] {
			if later.At.After(end) || later.At.Sub(last) > step*3/2 {
				break
			}
			peak, last = max(peak, later.Value), later.At
		}
		if end.Sub(last) < step {
			needs = append(needs, need{i, sample.Value, peak - sample.Value})
		}
	}
	return needs
}

// compare takes the pool's scheduled placeholders at each sample, or nil.
func (b Backtest) compare(quantile float64, needs []need, predictions []forecast.Prediction, scheduled []int) Comparison {
	fixed := bestMultiple(needs, quantile, func(need) float64 { return 1 })
	share := bestMultiple(needs, quantile, func(n need) float64 { return n.demand })
	best := b.score(MethodFixed, new(fixed/b.PerNode), needs, func(need) float64 { return fixed })
	scores := []Score{
		b.score(MethodNone, nil, needs, func(need) float64 { return 0 }),
		b.score(MethodPercentage, new(100*share), needs, func(n need) float64 { return share * n.demand }),
		best,
	}
	if scheduled != nil {
		scores = append(scores, b.score(MethodWindows, nil, needs, func(n need) float64 { return float64(scheduled[n.sample]) * b.PerNode }))
	}
	scores = append(scores, b.score(MethodForecast, nil, needs, func(n need) float64 { return predictions[n.sample].Bound - n.demand }))

	cost := func(s Score) float64 { return quantile*s.WaitedNodeHours + (1-quantile)*s.IdleNodeHours }
	for i := range scores {
		if cost(best) > 0 {
			scores[i].CostRatio = new(cost(scores[i]) / cost(best))
		}
	}
	return Comparison{quantile, scores}
}

func (b Backtest) score(method Method, setting *float64, needs []need, headroom func(need) float64) Score {
	score, nodeHours := Score{Method: method, Setting: setting}, b.Options.Step.Hours()/b.PerNode
	for _, n := range needs {
		short := n.rise - headroom(n)
		score.WaitedNodeHours += max(0, short) * nodeHours
		score.IdleNodeHours += max(0, -short) * nodeHours
		if n.coveredBy(headroom(n)) {
			score.Coverage++
		}
	}
	score.Coverage /= float64(len(needs))
	return score
}

// coveredBy forgives rounding.
func (n need) coveredBy(headroom float64) bool { return n.rise-headroom <= 1e-9*(n.demand+n.rise) }

// bestMultiple returns the factor on base that costs least: a quantile of rise over base, weighted by base.
func bestMultiple(needs []need, quantile float64, base func(need) float64) float64 {
	// Below this, a base is no demand at all, and dividing by it could overflow.
	const negligible = 1e-100
	needs = slices.DeleteFunc(slices.Clone(needs), func(n need) bool { return base(n) < negligible })
	slices.SortFunc(needs, func(a, b need) int { return cmp.Compare(a.rise/base(a), b.rise/base(b)) })
	total, below, factor := 0.0, 0.0, 0.0
	for _, n := range needs {
		total += base(n)
	}
	for _, n := range needs {
		if below >= quantile*total {
			break
		}
		below, factor = below+base(n), n.rise/base(n)
	}
	return factor
}
