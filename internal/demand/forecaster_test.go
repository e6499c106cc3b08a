package demand

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/forecast"
)

func minutely(values ...float64) (samples []forecast.Sample) {
	for i, value := range values {
		samples = append(samples, forecast.Sample{At: forecastStart.Add(time.Duration(i) * time.Minute), Value: value})
	}
	return samples
}

func TestPodsComeAfterTheReactionTimeAndStayForTheWindow(t *testing.T) {
	samples := minutely(1, 9, 9, 2, 2, 2, 2, 2)
	for window, want := range map[time.Duration][]float64{0: {1, 1, 1, 9, 9, 2, 2, 2}, 2 * time.Minute: {1, 1, 1, 9, 9, 9, 9, 2}} {
		var served []float64
		for i, sample := range samples {
			served = append(served, ServedDemand(samples[:i+1], sample.At, config.Forecast{ReactionTime: 2 * time.Minute, StabilizationWindow: window}))
		}
		assert.Equal(t, want, served, window)
	}

	hourly := []forecast.Sample{{At: forecastStart.Add(-time.Hour), Value: 1}, {At: forecastStart, Value: 9}}
	settings := config.Forecast{ReactionTime: 2 * time.Minute}
	assert.Equal(t, 1.0, ServedDemand(hourly, forecastStart.Add(time.Minute), settings))
	assert.Equal(t, 9.0, ServedDemand(hourly, forecastStart.Add(2*time.Minute), settings), "within a long step")
}

func TestTheBoundIsHeldForTheScaleDownDelay(t *testing.T) {
	samples, settings := minutely(9, 6, 2, 2, 2), config.Forecast{ScaleDownDelay: 2 * time.Minute}
	forecaster, err := NewForecaster(samples[:1], forecast.Options{}, settings)
	require.NoError(t, err)
	var held []float64
	for _, sample := range samples[1:] {
		forecaster.Observe(sample, settings)
		held = append(held, forecaster.Reading(sample.At, settings).HeldBound)
	}
	assert.Equal(t, []float64{9, 9, 6, 2}, held)
}

func TestAScaleDownDelayEndsWithinALongStep(t *testing.T) {
	settings, fall := config.Forecast{ScaleDownDelay: 5 * time.Minute}, forecastStart.Add(time.Hour)
	forecaster, err := NewForecaster(minutely(9), forecast.Options{Step: time.Hour}, settings)
	require.NoError(t, err)
	forecaster.Observe(forecast.Sample{At: fall, Value: 2}, settings)
	assert.Equal(t, 9.0, forecaster.Reading(fall.Add(4*time.Minute), settings).HeldBound)
	assert.Equal(t, 2.0, forecaster.Reading(fall.Add(5*time.Minute), settings).HeldBound)
}

func TestALateValueCountsTowardsThePodsUnlessItIsDoubted(t *testing.T) {
	settings := config.Forecast{StabilizationWindow: 5 * time.Minute}
	for name, test := range map[string]struct {
		missing      bool
		late, served float64
	}{
		"a higher value":      {late: 80, served: 80},
		"one that was absent": {missing: true, late: 80, served: 80},
		"a counter reset":     {late: 50_000, served: 50},
	} {
		t.Run(name, func(t *testing.T) {
			samples := minutely(slices.Repeat([]float64{50}, 60)...)
			late, now := forecast.Sample{At: samples[57].At, Value: test.late}, samples[59].At
			if test.missing {
				samples = slices.Delete(samples, 57, 58)
			}
			forecaster, err := NewForecaster(samples, forecast.Options{}, settings)
			require.NoError(t, err)
			forecaster.revise(late, settings)
			assert.Equal(t, test.served, forecaster.Reading(now, settings).Served)
		})
	}
}
