//go:build unix

package source

import (
	"fmt"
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
	used := func() (cpuSeconds, heapMB float64) {
		var usage syscall.Rusage
		var memory runtime.MemStats
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9, float64(memory.HeapAlloc) / 1e6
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
