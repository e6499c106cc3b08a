package forecast_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/forecast"
)

var minutely = forecast.Options{Lead: 10 * time.Minute}

func BenchmarkFit28Days(b *testing.B) {
	samples := generate(monday, 28*day, time.Minute, wave)
	for b.Loop() {
		_, err := forecast.Fit(samples, minutely)
		require.NoError(b, err)
	}
}

// BenchmarkPrediction runs two days at a time, so that ns/prediction includes its share of a fit.
func BenchmarkPrediction(b *testing.B) {
	const steps = 2 * 24 * 60
	history := generate(monday, 28*day, time.Minute, wave)
	model, err := forecast.Fit(history, minutely)
	require.NoError(b, err)
	from := monday.Add(28 * day)
	for b.Loop() {
		samples := generate(from, steps*time.Minute, time.Minute, wave)
		for i, sample := range samples {
			model.Bound(samples[i:i+1], sample.At)
		}
		from = from.Add(steps * time.Minute)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*steps), "ns/prediction")
}

func BenchmarkBacktest16Days(b *testing.B) {
	samples := generate(monday, 16*day, time.Minute, wave)
	for b.Loop() {
		backtest(b, samples, minutely)
	}
}

func BenchmarkMemoryKept(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	samples := generate(monday, 31*day, time.Minute, wave)
	for b.Loop() {
		before := heap()
		model, _ := live(b, samples, 3*day, minutely)
		b.ReportMetric((heap()-before)/1e6, "MB/model")
		runtime.KeepAlive(model)
	}
}
