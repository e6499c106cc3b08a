package replay

import (
	"fmt"
	"slices"
)

// clearGain is the share of the best fixed count's bill below which a policy is worth its trouble.
const clearGain = 0.95

// Verdict sums up the bill at the chosen quantile.
func (r Result) Verdict() string {
	own, same, subject := r.Bill.Policy, r.Bill.SameWaiting, "With its windows the pool"
	if own.Method == MethodPolicy {
		subject = fmt.Sprintf("At quantile %g the pool", r.Quantile)
	}
	verdict := fmt.Sprintf("%s waits %s node-hours, against %s with no headroom, and idles %s. A fixed count of %d waits no more, and idles %s.",
		subject, figure(own.WaitedNodeHours), figure(r.Policies[0].WaitedNodeHours), idleText(own), same.MostPlaceholders, idleText(same))
	best := fmt.Sprintf("the best fixed count (%d)", r.Bill.BestFixed.MostPlaceholders)
	switch ratio := r.Bill.Ratio; {
	case ratio == nil:
		return verdict + " No pod ever waits, so this demand needs no headroom."
	case *ratio < clearGain:
		return fmt.Sprintf("%s The bill is %.0f%% lower than that of %s.", verdict, 100*(1-*ratio), best)
	case *ratio > 1/clearGain:
		return fmt.Sprintf("%s The bill is %.0f%% higher than that of %s.", verdict, 100*(*ratio-1), best)
	case own.Method == MethodPolicy:
		return fmt.Sprintf("%s The bill is about that of %s, so this demand needs no forecast.", verdict, best)
	default:
		return fmt.Sprintf("%s The bill is about that of %s.", verdict, best)
	}
}

func idleText(o Outcome) string {
	if o.IdleCost == nil {
		return figure(o.IdleNodeHours)
	}
	return fmt.Sprintf("%s at a cost of %s", figure(o.IdleNodeHours), figure(*o.IdleCost))
}

// forecasts returns the whole policy's outcome at each quantile, from the lowest.
func (r Result) forecasts() []Outcome {
	return slices.DeleteFunc(slices.Clone(r.Policies), func(o Outcome) bool { return o.Method != MethodPolicy })
}

// Advice says what each step up in quantile buys, and at what price.
func (r Result) Advice() (advice []string) {
	outcomes := r.forecasts()
	for i := 1; i < len(outcomes); i++ {
		low, high := outcomes[i-1], outcomes[i]
		saved, spent := low.WaitedNodeHours-high.WaitedNodeHours, high.IdleNodeHours-low.IdleNodeHours
		switch {
		case saved <= 0:
			advice = append(advice, fmt.Sprintf("Quantile %g saves no waiting over %g.", high.Quantile, low.Quantile))
		case spent <= 0:
			advice = append(advice, fmt.Sprintf("Choose %g over %g: it waits less and idles no more.", high.Quantile, low.Quantile))
		default:
			price := figure(spent/saved) + " idle node-hours"
			if high.IdleCost != nil {
				price += fmt.Sprintf(", which cost %s", figure((*high.IdleCost-*low.IdleCost)/saved))
			}
			advice = append(advice, fmt.Sprintf("Choose %g over %g if a node-hour of waiting is worse than %s.", high.Quantile, low.Quantile, price))
		}
	}
	return advice
}
