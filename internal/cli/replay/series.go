package replay

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/forewarm/forewarm/forecast"
)

// StepOf returns the usual time between samples, which must be in order.
func StepOf(samples []forecast.Sample) (time.Duration, error) {
	if len(samples) < 2 {
		return 0, errors.New("a backtest needs more than one sample")
	}
	gaps := make([]time.Duration, len(samples)-1)
	for i := range gaps {
		gaps[i] = samples[i+1].At.Sub(samples[i].At)
	}
	slices.Sort(gaps)
	median := gaps[(len(gaps)-1)/2]
	// A scraper's times wobble around a round interval.
	for _, unit := range []time.Duration{time.Minute, 5 * time.Second, time.Second} {
		if round := median.Round(unit); round > 0 && ((round-median).Abs() <= unit/20 || unit == time.Second) {
			return round, nil
		}
	}
	return 0, fmt.Errorf("the samples are %s apart; add --step 1s or longer", median)
}

// Resample keeps the highest demand of each step, at that step's end.
func Resample(samples []forecast.Sample, step time.Duration) []forecast.Sample {
	var coarse []forecast.Sample
	for _, sample := range samples {
		sample.At = sample.At.Add(step - 1).Truncate(step)
		if last := len(coarse) - 1; last >= 0 && coarse[last].At.Equal(sample.At) {
			coarse[last].Value = max(coarse[last].Value, sample.Value)
		} else {
			coarse = append(coarse, sample)
		}
	}
	return coarse
}
