//go:build unix

package demand

import (
	"fmt"
	"math"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// BenchmarkHundredForecasts loads 100 queries of 28 days, and then passes a minute at a time. Prometheus's own work is not counted.
func BenchmarkHundredForecasts(b *testing.B) {
	const pools = 100
	used := func() (seconds, heapMB float64) {
		var memory runtime.MemStats
		seconds = cpuSeconds(b)
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return seconds, float64(memory.HeapAlloc) / 1e6
	}
	rig := newForecastRig(b, testcluster.NewPrometheus(b, testcluster.PrometheusOptions{}))
	allFresh := func() {
		for i := range pools {
			rig.fresh(fmt.Sprint(i))
		}
	}
	start, empty := used()
	for i := range pools {
		pool := rig.pool(fmt.Sprint(i), fmt.Sprintf("vector(300 + time() %% 86400 / 400 + time() * time() %% %d)", 101+2*i))
		pool.Policy.LeadTime, pool.Forecast.History = 10*time.Minute, 28*24*time.Hour
		rig.Set(pool, nil)
	}
	allFresh()
	loaded, _ := used()
	for b.Loop() {
		rig.pass(time.Minute)
		allFresh()
	}
	end, full := used()
	b.ReportMetric(loaded-start, "cpu-s/load")
	b.ReportMetric(100*(end-loaded)/float64(60*b.N), "%core")
	b.ReportMetric((full-empty)/pools, "MB/pool")
}

// BenchmarkRefitsOfFiveHundred passes a minute at which 500 pools that started together are all due for a refit.
// An op ends once every pool has its new reading. Run it with -benchtime 1x.
func BenchmarkRefitsOfFiveHundred(b *testing.B) {
	const pools = 500
	rig := fakeStore(b, func(at, _ time.Time) (float64, bool) {
		return 300 + 200*math.Sin(2*math.Pi*float64(at.Unix())/86400) + float64(at.Unix()*at.Unix()%101), true
	})
	allFresh := func() {
		for i := 0; i < pools; {
			if reading := rig.Reading(fmt.Sprint(i), rig.now()); reading.Known && reading.At.Equal(rig.now()) {
				i++
			} else {
				time.Sleep(10 * time.Millisecond)
			}
		}
	}
	for i := range pools {
		pool := rig.pool(fmt.Sprint(i), fmt.Sprint("demand", i))
		pool.Policy.LeadTime, pool.Forecast.History = 10*time.Minute, 28*24*time.Hour
		rig.Set(pool, nil)
	}
	allFresh()
	// A first fit is a day old, and the next is due for the last tenth of two days.
	rig.pass(19*time.Hour + 11*time.Minute)
	allFresh()
	start := cpuSeconds(b)
	for b.Loop() {
		rig.pass(time.Minute)
		allFresh()
	}
	b.ReportMetric((cpuSeconds(b)-start)/float64(b.N), "cpu-s/op")
}

func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
