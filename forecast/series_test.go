package forecast_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/forecast"
)

const day = 24 * time.Hour

var monday = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

// shape is demand at an instant. It is asked in time order.
type shape func(at time.Time, random *rand.Rand) float64

func generate(from time.Time, length, step time.Duration, demand shape) []forecast.Sample {
	random, samples := rand.New(rand.NewPCG(7, 7)), make([]forecast.Sample, length/step)
	for i := range samples {
		at := from.Add(time.Duration(i) * step)
		samples[i] = forecast.Sample{At: at, Value: max(0, demand(at, random))}
	}
	return samples
}

// office is 100 at night, and 400 from 09:00 to 17:00 on weekdays.
func office(at time.Time, random *rand.Rand) float64 {
	if at.Hour() >= 9 && at.Hour() < 17 && at.Weekday() != time.Saturday && at.Weekday() != time.Sunday {
		return 400 + 4*random.NormFloat64()
	}
	return 100 + 2*random.NormFloat64()
}

// wave is a smooth day with 3% of noise.
func wave(at time.Time, random *rand.Rand) float64 {
	return (300 - 200*math.Cos(2*math.Pi*at.Sub(at.Truncate(day)).Hours()/24)) * (1 + 0.03*random.NormFloat64())
}

// surge multiplies the wave by up to nine, for a few hours around an instant.
func surge(height time.Time) shape {
	return func(at time.Time, random *rand.Rand) float64 {
		hours := at.Sub(height).Hours()
		return wave(at, random) * (1 + 8*math.Exp(-hours*hours/16))
	}
}

// live fits on all but the last stretch of samples, and returns the predictions over that stretch.
func live(t testing.TB, samples []forecast.Sample, stretch time.Duration, options forecast.Options) (*forecast.Model, []forecast.Prediction) {
	t.Helper()
	start := samples[len(samples)-1].At.Add(-stretch)
	split := slices.IndexFunc(samples, func(s forecast.Sample) bool { return s.At.After(start) })
	model, err := forecast.Fit(samples[:split], options)
	require.NoError(t, err)
	var predictions []forecast.Prediction
	for i, sample := range samples[split:] {
		predictions = append(predictions, model.Bound(samples[split+i:][:1], sample.At))
	}
	return model, predictions
}

// backtest gives a prediction for each usable sample, from a model that has seen none of the later ones.
func backtest(t testing.TB, samples []forecast.Sample, options forecast.Options) []forecast.Prediction {
	t.Helper()
	samples = slices.DeleteFunc(slices.Clone(samples), func(s forecast.Sample) bool { return s.Check() != nil })
	model, err := forecast.Fit(samples[:1], options)
	require.NoError(t, err)
	var predictions []forecast.Prediction
	for i, sample := range samples {
		predictions = append(predictions, model.Bound(samples[i:i+1], sample.At))
	}
	return predictions
}

func boundAt(t *testing.T, predictions []forecast.Prediction, at time.Time) float64 {
	t.Helper()
	i := slices.IndexFunc(predictions, func(p forecast.Prediction) bool { return p.At.Equal(at) })
	require.GreaterOrEqual(t, i, 0, "no prediction at %s", at)
	return predictions[i].Bound
}

// judge returns the coverage of unbroken predictions, and their cost over that of the best fixed headroom.
func judge(predictions []forecast.Prediction, horizon int, quantile float64) (coverage, costRatio float64) {
	rises := make([]float64, len(predictions)-horizon)
	for i := range rises {
		for _, later := range predictions[i : i+horizon+1] {
			rises[i] = max(rises[i], later.Demand-predictions[i].Demand)
		}
	}
	fixed := slices.Sorted(slices.Values(rises))[int(quantile*float64(len(rises)))]
	loss := func(short float64) float64 { return max(quantile*short, (quantile-1)*short) }
	var cost, fixedCost float64
	for i, rise := range rises {
		headroom := predictions[i].Bound - predictions[i].Demand
		cost, fixedCost = cost+loss(rise-headroom), fixedCost+loss(rise-fixed)
		if rise <= headroom {
			coverage++
		}
	}
	return coverage / float64(len(rises)), cost / fixedCost
}
