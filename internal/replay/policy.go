package replay

import (
	"slices"
	"time"

	"github.com/forewarm/forewarm/forecast"
	"github.com/forewarm/forewarm/internal/source"
	"github.com/forewarm/forewarm/scheduler"
)

// Outcome is a policy replayed in whole nodes, which take the lead time to arrive and go as soon as nothing wants them.
type Outcome struct {
	Method   Method  `json:"method"`
	Quantile float64 `json:"quantile,omitempty"`
	// WaitedNodeHours is demand that had no node, and HoursShort is how long there was any.
	WaitedNodeHours float64 `json:"waitedNodeHours"`
	HoursShort      float64 `json:"hoursShort"`
	// IdleNodeHours is placeholders, whether their nodes had arrived or not.
	IdleNodeHours    float64 `json:"idleNodeHours"`
	MostPlaceholders int     `json:"mostPlaceholders"`
	// IdleCost is set if the pool has a costPerHour.
	IdleCost *float64 `json:"idleCost,omitempty"`
}

// counts returns the placeholders that the daemon would have held at each sample. Without predictions, that is the schedule alone.
// The demand's own nodes stand for the real pods.
func (b Backtest) counts(predictions []forecast.Prediction) []int {
	counts := make([]int, len(b.Samples))
	var decision scheduler.Decision
	var memory scheduler.Memory
	var before scheduler.Inputs
	for i, sample := range b.Samples {
		pods := source.NodesFor(sample.Value, b.PerNode)
		inputs := scheduler.Inputs{Calendars: b.Calendars, RealPods: map[string]int{"": pods}, Current: decision.Count}
		if predictions != nil {
			inputs.Readings = []scheduler.Reading{b.reading(i, predictions[i].Bound, pods)}
		}
		expired := !decision.ValidUntil.IsZero() && !sample.At.Before(decision.ValidUntil)
		if i == 0 || expired || pods != before.RealPods[""] || !slices.Equal(inputs.Readings, before.Readings) {
			decision, memory = scheduler.Decide(b.Pool.Policy, sample.At, inputs, memory)
		}
		counts[i], before = decision.Count, inputs
	}
	return counts
}

func (b Backtest) reading(sample int, bound float64, pods int) scheduler.Reading {
	settings := *b.Pool.Forecast
	// A forecast that only observes is replayed to learn what trusting it would do.
	settings.PerNode, settings.ObserveOnly = b.PerNode, false
	figures := source.ForecastReading{Known: true, Bound: bound, LowestDemand: b.Samples[sample].Value}
	since := source.ReactionStart(b.Samples[sample].At, settings.ReactionTime, b.Options.Step)
	for i := sample - 1; i >= 0 && !b.Samples[i].At.Before(since); i-- {
		figures.LowestDemand = min(figures.LowestDemand, b.Samples[i].Value)
	}
	reading := figures.Proposal(settings)
	if settings.SubtractPods {
		reading.InUse = pods
	}
	return reading
}

// outcome counts a node as ready once pods or placeholders have wanted it for the whole of the lead time.
func (b Backtest) outcome(method Method, counts []int, start time.Time) Outcome {
	outcome, hours := Outcome{Method: method}, b.Options.Step.Hours()
	wanted := make([]int, len(counts))
	for i, sample := range b.Samples {
		pods := source.NodesFor(sample.Value, b.PerNode)
		if wanted[i] = pods + counts[i]; sample.At.Before(start) {
			continue
		}
		ready, ordered := wanted[i], sample.At.Add(-b.Options.Lead)
		for earlier := i; earlier > 0 && b.Samples[earlier].At.After(ordered); earlier-- {
			ready = min(ready, wanted[earlier-1])
		}
		if pods > ready {
			outcome.WaitedNodeHours += float64(pods-ready) * hours
			outcome.HoursShort += hours
		}
		outcome.IdleNodeHours += float64(counts[i]) * hours
		outcome.MostPlaceholders = max(outcome.MostPlaceholders, counts[i])
	}
	if price := b.Pool.CostPerHour; price != nil {
		outcome.IdleCost = new(*price * outcome.IdleNodeHours)
	}
	return outcome
}
