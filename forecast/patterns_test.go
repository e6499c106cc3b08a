package forecast_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/forecast"
)

func TestAClockChangeDoesNotShiftThePattern(t *testing.T) {
	t.Parallel()
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	for name, after := range map[string]time.Time{
		"spring": time.Date(2027, 3, 29, 0, 0, 0, 0, berlin),
		"autumn": time.Date(2027, 11, 1, 0, 0, 0, 0, berlin),
	} {
		t.Run(name, func(t *testing.T) {
			samples := generate(after.Add(-21*day), 22*day, time.Hour, office)
			_, predictions := live(t, samples, day, forecast.Options{Step: time.Hour, Location: berlin})
			assert.Less(t, boundAt(t, predictions, after.Add(7*time.Hour)), 180.0)
			assert.Greater(t, boundAt(t, predictions, after.Add(8*time.Hour)), 340.0)
		})
	}
}

func TestHolidaysAreUnusual(t *testing.T) {
	t.Parallel()
	holiday := func(at time.Time) bool { return at.Day() == 10 || at.Day() == 23 } // a Wednesday and a Tuesday
	samples := generate(monday, 24*day, time.Hour, func(at time.Time, random *rand.Rand) float64 {
		if holiday(at) {
			at = at.Truncate(day)
		}
		return office(at, random)
	})
	_, unaware := live(t, samples, 2*day, hourly)
	_, aware := live(t, samples, 2*day, forecast.Options{Step: time.Hour, Holiday: holiday})
	morning := monday.Add(22*day + 8*time.Hour)
	assert.Greater(t, boundAt(t, unaware, morning), 300.0)
	assert.Less(t, boundAt(t, aware, morning), 180.0, "a holiday needs no warm-up")
	assert.Greater(t, boundAt(t, aware, morning.Add(day)), 340.0, "the day after it does")
}

func TestAnyCycleIsFoundWithinHours(t *testing.T) {
	t.Parallel()
	const cycle = 17 * time.Minute
	samples := generate(monday, 30*cycle, time.Minute, func(at time.Time, random *rand.Rand) float64 {
		if at.Sub(monday)%cycle >= 15*time.Minute {
			return 100 + random.NormFloat64()
		}
		return 10 + random.NormFloat64()
	})
	_, predictions := live(t, samples, cycle, forecast.Options{Lead: 3 * time.Minute})
	assert.Less(t, predictions[11].Bound, 25.0)
	assert.Greater(t, predictions[12].Bound, 90.0)
}

func TestTheFirstHourIsAlreadyCovered(t *testing.T) {
	t.Parallel()
	predictions := backtest(t, generate(monday, 4*time.Hour, time.Minute, wave), forecast.Options{Lead: 5 * time.Minute})
	coverage, cost := judge(predictions[30:], 5, 0.95)
	assert.Greater(t, coverage, 0.85)
	assert.Less(t, cost, 1.0)
}

func TestTroubleCostsLittleThreeDaysLater(t *testing.T) {
	t.Parallel()
	options := forecast.Options{Step: 30 * time.Minute}
	const trouble = 7 * 48
	for name, spoil := range map[string]func([]forecast.Sample) []forecast.Sample{
		"nothing":    func(s []forecast.Sample) []forecast.Sample { return s },
		"a lost day": func(s []forecast.Sample) []forecast.Sample { return slices.Delete(s, trouble, trouble+48) },
		"a freak":    func(s []forecast.Sample) []forecast.Sample { s[trouble].Value = 1e15; return s },
		"nonsense": func(s []forecast.Sample) []forecast.Sample {
			s[trouble].Value, s[trouble+2].Value = 1e300, -4
			return s
		},
		"a shift up":  func(s []forecast.Sample) []forecast.Sample { return scaled(s, trouble, 100) },
		"a collapse":  func(s []forecast.Sample) []forecast.Sample { return scaled(s, trouble, 0.1) },
		"a tiny unit": func(s []forecast.Sample) []forecast.Sample { return scaled(s, 0, 1e-9) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, predictions := live(t, spoil(generate(monday, 12*day, options.Step, office)), 5*day+time.Hour, options)
			coverage, cost := judge(predictions[len(predictions)-2*48:], 1, 0.95)
			assert.Greater(t, coverage, 0.88)
			assert.Less(t, cost, 0.5)
		})
	}
}

func scaled(samples []forecast.Sample, from int, factor float64) []forecast.Sample {
	for i := from; i < len(samples); i++ {
		samples[i].Value *= factor
	}
	return samples
}

func TestOneSetOfDefaultsServesVeryDifferentDemand(t *testing.T) {
	t.Parallel()
	var burst float64
	for name, test := range map[string]struct {
		demand             shape
		quantile, mostCost float64
	}{
		"a daily wave":              {wave, 0.95, 0.8},
		"the same, at a low target": {wave, 0.7, 0.8},
		"timers among bursts": {func(at time.Time, random *rand.Rand) float64 {
			if burst *= 0.5; random.Float64() < 0.01 {
				burst += 40 * random.ExpFloat64()
			}
			return math.Round(burst + 3*random.Float64() + map[bool]float64{true: 60}[at.Hour()%3 == 0 && at.Minute() == 0])
		}, 0.95, 0.5},
		"a surge at noon": {surge(monday.Add(9*day + 12*time.Hour)), 0.95, 0.7},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := forecast.Options{Step: 15 * time.Minute, Quantile: test.quantile}
			_, predictions := live(t, generate(monday, 11*day, options.Step, test.demand), 3*day, options)
			coverage, cost := judge(predictions, 1, test.quantile)
			// The share of misses is within a factor of the target's, so a bound that is never passed fails too.
			assert.Greater(t, 1-coverage, (1-test.quantile)/3)
			assert.Less(t, 1-coverage, (1-test.quantile)*1.6)
			assert.Less(t, cost, test.mostCost)
		})
	}
}

func TestRareUnforeseeableJobsKeepNothingWarm(t *testing.T) {
	t.Parallel()
	samples := generate(monday, 11*day, 15*time.Minute, func(_ time.Time, random *rand.Rand) float64 {
		return map[bool]float64{true: 8}[random.Float64() < 0.01]
	})
	_, predictions := live(t, samples, 2*day, forecast.Options{Step: 15 * time.Minute})
	warm := slices.DeleteFunc(slices.Clone(predictions), func(p forecast.Prediction) bool { return p.Bound == p.Demand })
	assert.Less(t, len(warm), len(predictions)/20)
}
