package replay

import (
	"context"
	"slices"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/forecast"
	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/scheduler"
)

// These are the settings of a backtest without a pool.
const (
	noCap      = 1_000_000_000
	staleAfter = 15 * time.Minute
)

// Timeline is what the daemon would have seen and held at each sample.
type Timeline struct {
	// Predictions is nil for a pool with no forecast.
	Predictions        []forecast.Prediction
	Pods, Placeholders []int
}

// pool is the one to replay. Without one, that is a forecast alone, from which the real pods are subtracted.
func (b Backtest) pool() config.Pool {
	if b.Pool == nil {
		return config.Pool{
			Policy:   scheduler.Policy{LeadTime: b.Options.Lead, MaxNodeCount: new(noCap)},
			Forecast: &config.Forecast{PerNode: b.PerNode, SubtractPods: true, StaleAfter: staleAfter},
		}
	}
	pool := *b.Pool
	if pool.Forecast != nil {
		pool.Forecast = new(*pool.Forecast)
		// A forecast that only observes is replayed to learn what trusting it would do.
		pool.Forecast.PerNode, pool.Forecast.ObserveOnly = b.PerNode, false
	}
	return pool
}

// Replay runs the pool's whole policy, with its forecast at a quantile.
func (b Backtest) Replay(ctx context.Context, quantile float64) (Timeline, error) {
	timeline := Timeline{Pods: b.pods()}
	var readings []scheduler.Reading
	if settings := b.pool().Forecast; settings != nil {
		var err error
		if timeline.Predictions, readings, err = b.forecast(ctx, quantile, *settings); err != nil {
			return Timeline{}, err
		}
	}
	timeline.Placeholders = b.counts(timeline.Pods, readings)
	return timeline, nil
}

// midStep is the instant that stands for a sample's whole step. A workload may react within a long one.
func (b Backtest) midStep(sample forecast.Sample) time.Time { return sample.At.Add(b.Options.Step / 2) }

// pods follow the demand at once, unless the pool subtracts demand and so says how its workload follows it.
func (b Backtest) pods() []int {
	pods, settings := make([]int, len(b.Samples)), b.pool().Forecast
	for i, sample := range b.Samples {
		if settings != nil && !settings.SubtractPods {
			sample.Value = demand.ServedDemand(b.Samples[:i+1], b.midStep(sample), *settings)
		}
		pods[i] = demand.NodesFor(sample.Value, b.PerNode)
	}
	return pods
}

// forecast shows the forecaster each sample once it is as old as the delay.
func (b Backtest) forecast(ctx context.Context, quantile float64, settings config.Forecast) ([]forecast.Prediction, []scheduler.Reading, error) {
	options := b.Options
	options.Quantile, options.Lead = quantile, options.Lead+settings.Delay
	forecaster, err := demand.NewForecaster(b.Samples[:1], options, settings)
	if err != nil {
		return nil, nil, err
	}
	predictions, readings := make([]forecast.Prediction, len(b.Samples)), make([]scheduler.Reading, len(b.Samples))
	next := 1
	for i, sample := range b.Samples {
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		for ; next <= i && !b.Samples[next].At.Add(settings.Delay).After(b.midStep(sample)); next++ {
			forecaster.Observe(b.Samples[next], settings)
		}
		known := forecaster.Prediction()
		predictions[i] = forecast.Prediction{At: sample.At, Demand: sample.Value, Bound: max(sample.Value, known.Bound), Method: known.Method}
		readings[i] = forecaster.Reading(b.midStep(sample), settings).Proposal(settings)
		if b.Advance != nil {
			b.Advance()
		}
	}
	return predictions, readings, nil
}

// counts returns the placeholders that the daemon would have held at each sample. Without readings, that is the schedule alone.
func (b Backtest) counts(pods []int, readings []scheduler.Reading) []int {
	counts, pool := make([]int, len(b.Samples)), b.pool()
	var decision scheduler.Decision
	var memory scheduler.Memory
	var before scheduler.Inputs
	for i, sample := range b.Samples {
		inputs := scheduler.Inputs{Calendars: b.Calendars, RealPods: map[string]int{"": pods[i]}, Current: decision.Count}
		if readings != nil {
			if inputs.Readings = []scheduler.Reading{readings[i]}; pool.Forecast.SubtractPods {
				inputs.Readings[0].InUse = pods[i]
			}
		}
		expired := !decision.ValidUntil.IsZero() && !sample.At.Before(decision.ValidUntil)
		if i == 0 || expired || pods[i] != pods[i-1] || !slices.Equal(inputs.Readings, before.Readings) {
			decision, memory = scheduler.Decide(pool.Policy, sample.At, inputs, memory)
		}
		counts[i], before = decision.Count, inputs
	}
	return counts
}
