package source

import (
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
