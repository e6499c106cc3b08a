package replay

import (
	"slices"
	"sort"
)

// Outcome is a policy replayed in whole nodes, which take the lead time to arrive and go as soon as nothing wants them.
type Outcome struct {
	Method   Method  `json:"method"`
	Quantile float64 `json:"quantile,omitempty"`
	// WaitedNodeHours is pods that had no node, and HoursShort is how long there were any.
	WaitedNodeHours float64 `json:"waitedNodeHours"`
	HoursShort      float64 `json:"hoursShort"`
	// IdleNodeHours is placeholders, whether their nodes had arrived or not.
	IdleNodeHours    float64 `json:"idleNodeHours"`
	MostPlaceholders int     `json:"mostPlaceholders"`
	// IdleCost is set if the pool has a price.
	IdleCost *float64 `json:"idleCost,omitempty"`
}

// Bill sets the pool's policy beside fixed counts of placeholders.
type Bill struct {
	// WaitWeight is how many idle node-hours one of waiting is worth. It follows from the quantile.
	WaitWeight float64 `json:"waitWeight"`
	Policy     Outcome `json:"policy"`
	// BestFixed has the lowest bill, and SameWaiting is the lowest count that waits no more than Policy.
	BestFixed   Outcome `json:"bestFixed"`
	SameWaiting Outcome `json:"sameWaiting"`
	// Ratio is the bill of Policy over that of BestFixed. It is null if that is nothing.
	Ratio *float64 `json:"ratio"`
}

func (b Bill) total(o Outcome) float64 { return b.WaitWeight*o.WaitedNodeHours + o.IdleNodeHours }

func (b Bill) ratio(o Outcome) *float64 {
	if b.total(b.BestFixed) == 0 {
		return nil
	}
	return new(b.total(o) / b.total(b.BestFixed))
}

// scoring is the real pods of a backtest, and the first sample that counts.
type scoring struct {
	Backtest
	pods  []int
	first int
}

// waiting returns the pods with no node at each sample. A node is ready once it has been wanted for the whole of the lead time.
func (s scoring) waiting(counts []int) []int {
	waiting := make([]int, len(counts))
	// The half step keeps a sample that is a little early or late from counting as a whole step.
	boot := s.wholeSteps(s.Options.Lead) - s.Options.Step/2
	for i := s.first; i < len(counts); i++ {
		ready, ordered := s.pods[i], s.Samples[i].At.Add(-boot)
		for earlier := i; earlier > 0 && s.Samples[earlier].At.After(ordered); earlier-- {
			ready = min(ready, s.pods[earlier-1]+counts[earlier-1])
		}
		waiting[i] = s.pods[i] - ready
	}
	return waiting
}

func (s scoring) outcome(method Method, counts []int) Outcome {
	return s.sum(method, s.waiting(counts), counts)
}

func (s scoring) sum(method Method, waiting, counts []int) Outcome {
	outcome, hours := Outcome{Method: method}, s.Options.Step.Hours()
	var waited, short, idle float64
	for i := s.first; i < len(counts); i++ {
		waited, short, idle = waited+float64(waiting[i]), short+float64(min(1, waiting[i])), idle+float64(counts[i])
		outcome.MostPlaceholders = max(outcome.MostPlaceholders, counts[i])
	}
	outcome.WaitedNodeHours, outcome.HoursShort, outcome.IdleNodeHours = waited*hours, short*hours, idle*hours
	if price := s.pool().Price(); price != nil {
		outcome.IdleCost = new(*price * outcome.IdleNodeHours)
	}
	return outcome
}

// fixedCounts scores any fixed count from the waiting that there is with none.
type fixedCounts struct {
	scoring
	withNone []int
}

func (s scoring) fixedCounts() fixedCounts {
	return fixedCounts{s, s.waiting(make([]int, len(s.pods)))}
}

func (f fixedCounts) of(count int) Outcome {
	waiting := make([]int, len(f.withNone))
	for i, pods := range f.withNone {
		waiting[i] = max(0, pods-count)
	}
	return f.sum(MethodFixed, waiting, slices.Repeat([]int{count}, len(waiting)))
}

// lowest returns the lowest count that is enough. Any higher one must be enough too.
func (f fixedCounts) lowest(enough func(count int) bool) Outcome {
	return f.of(sort.Search(slices.Max(f.withNone), enough))
}

func (f fixedCounts) bill(policy Outcome, quantile float64) Bill {
	// Rounding keeps 0.95 from giving 18.99999.
	bill := Bill{WaitWeight: float64(float32(quantile / (1 - quantile))), Policy: policy}
	bill.BestFixed = f.lowest(func(count int) bool { return bill.total(f.of(count)) <= bill.total(f.of(count+1)) })
	bill.SameWaiting = f.lowest(func(count int) bool { return f.of(count).WaitedNodeHours <= policy.WaitedNodeHours })
	bill.Ratio = bill.ratio(policy)
	return bill
}
