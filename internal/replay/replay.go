// Package replay runs the daemon's own forecast and decision over past demand, and says what they would have cost.
package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/forecast"
	"github.com/forewarm/forewarm/scheduler"
)

// longestWarmUp is what a model needs to have seen every day of the week.
const longestWarmUp = 7 * 24 * time.Hour

// Backtest is one series of demand, and what to try on it.
type Backtest struct {
	// Source says where the samples came from.
	Source string
	// Samples are in time order, and usable.
	Samples []forecast.Sample
	Options forecast.Options
	// Compare lists quantiles to try beside that of Options.
	Compare []float64
	PerNode float64
	// WarmUp is how much of the start is not scored. Nil is a week, or half of a shorter series.
	WarmUp *time.Duration

	// Pool, if set, has its whole policy replayed. Its Forecast must be set.
	Pool      *config.Pool
	Calendars map[string]scheduler.Calendar

	// Advance, if set, is called for each prediction, from several goroutines.
	Advance func()
}

// Result is the outcome of a backtest. Its JSON form is the command's output.
type Result struct {
	Source      string    `json:"source"`
	Pool        string    `json:"pool,omitempty"`
	Samples     int       `json:"samples"`
	From        time.Time `json:"from"`
	ScoredFrom  time.Time `json:"scoredFrom"`
	Until       time.Time `json:"until"`
	StepSeconds float64   `json:"stepSeconds"`
	LeadSeconds float64   `json:"leadSeconds"`
	PerNode     float64   `json:"perNode"`
	// Quantile is the chosen one among Comparisons.
	Quantile    float64      `json:"quantile"`
	Comparisons []Comparison `json:"comparisons"`
	Policies    []Outcome    `json:"policies,omitempty"`

	// Predictions are those of the chosen quantile.
	Predictions []forecast.Prediction `json:"-"`
	needs       []need
	zone        *time.Location
}

// Quantiles lists all that Run tries, from the lowest.
func (b Backtest) Quantiles() []float64 {
	return slices.Compact(slices.Sorted(slices.Values(append([]float64{b.Options.Quantile}, b.Compare...))))
}

// Predict returns the bound at each sample.
func (b Backtest) Predict(ctx context.Context, quantile float64) ([]forecast.Prediction, error) {
	options := b.Options
	options.Quantile = quantile
	sequence, err := forecast.Backtest(b.Samples, options)
	if err != nil {
		return nil, err
	}
	predictions := make([]forecast.Prediction, 0, len(b.Samples))
	for prediction := range sequence {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if predictions = append(predictions, prediction); b.Advance != nil {
			b.Advance()
		}
	}
	return predictions, nil
}

// Run compares the forecast with simpler ways to keep headroom.
func (b Backtest) Run(ctx context.Context) (Result, error) {
	result := Result{
		Source: b.Source, Samples: len(b.Samples), From: b.Samples[0].At, Until: b.Samples[len(b.Samples)-1].At,
		StepSeconds: b.Options.Step.Seconds(), LeadSeconds: b.Options.Lead.Seconds(), PerNode: b.PerNode, Quantile: b.Options.Quantile,
		zone: b.Options.Location,
	}
	half := (result.Until.Sub(result.From) + b.Options.Step) / 2
	warmUp := min(longestWarmUp, half.Truncate(b.Options.Step))
	if b.WarmUp != nil {
		warmUp = *b.WarmUp
	}
	result.ScoredFrom = result.From.Add(warmUp)
	if result.needs = b.needsFrom(result.ScoredFrom); len(result.needs) == 0 {
		return Result{}, fmt.Errorf("nothing can be scored: after the warm-up of %s, no sample is followed by a whole lead time of samples", Span(warmUp))
	}

	quantiles := b.Quantiles()
	predictions, outcomes := make([][]forecast.Prediction, len(quantiles)), make([]Outcome, len(quantiles))
	group, ctx := errgroup.WithContext(ctx)
	for i, quantile := range quantiles {
		group.Go(func() (err error) {
			if predictions[i], err = b.Predict(ctx, quantile); err == nil && b.Pool != nil {
				outcomes[i] = b.outcome(PolicyWhole, b.counts(predictions[i]), result.ScoredFrom)
				outcomes[i].Quantile = quantile
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}

	var scheduled []int
	if b.Pool != nil {
		scheduled, result.Pool = b.counts(nil), b.Pool.Name
		result.Policies = append([]Outcome{
			b.outcome(MethodNone, make([]int, len(b.Samples)), result.ScoredFrom),
			b.outcome(MethodWindows, scheduled, result.ScoredFrom),
		}, outcomes...)
	}
	for i, quantile := range quantiles {
		result.Comparisons = append(result.Comparisons, b.compare(quantile, result.needs, predictions[i], scheduled))
	}
	result.Predictions = predictions[slices.Index(quantiles, b.Options.Quantile)]
	return result, nil
}
