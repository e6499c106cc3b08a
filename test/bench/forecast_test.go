package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// Each pool has a query of its own, so none shares its history. A scheduled pool changes every second while they load.
func BenchmarkHundredForecasts(b *testing.B) {
	const forecasts, minutes, edges = 100, 28 * 24 * 60, 600
	prometheus := testcluster.NewPrometheus(b, testcluster.PrometheusOptions{})
	random, now := rand.New(rand.NewPCG(1, 1)), time.Now().Truncate(time.Minute)
	demand := testcluster.Series{Name: "demand"}
	// The series runs on past the present, so that it stays fresh without a scrape.
	for minute := -minutes; minute < 30; minute++ {
		value := 100 + 60*math.Sin(2*math.Pi*float64(minute)/1440) + 20*random.ExpFloat64()
		demand.Samples = append(demand.Samples, testcluster.Sample{Time: now.Add(time.Duration(minute) * time.Minute), Value: value})
	}
	require.NoError(b, prometheus.Load(b.Context(), demand))

	s := newScene(b, "")
	first := time.Now().Add(5 * time.Second).Truncate(time.Second)
	var windows []string
	for i := range edges {
		windows = append(windows, window(first.Add(time.Duration(i)*time.Second), time.Second, i+1))
	}
	s.Write(fmt.Sprintf("prometheus: {url: %q}\n%s  - {name: timed, hardwareProfile: {cpu: 1}, leadTime: 0s, windows: [%s]}",
		prometheus.URL, pools(forecasts, `leadTime: 10m, forecast: {query: "demand + #", perNode: 10}`), strings.Join(windows, ", ")))
	seen := newTally(b, s, s.Namespace, "metadata.name=c3pp-timed")
	replica, started := s.Start(), time.Now()

	var delays []time.Duration
	for i := 0; strings.Count(replica.Must(b, http.MethodGet, "/metrics", ""), "\nforewarm_pool_forecast_bound{") < forecasts; i++ {
		require.Less(b, i, edges, "the forecasts did not load")
		delays = append(delays, seen.when(1, i+1).Sub(first.Add(time.Duration(i)*time.Second)))
	}
	b.ReportMetric(time.Since(started).Seconds(), "load-s")
	reportDelays(b, "edge", delays)

	s.Write(fmt.Sprintf("prometheus: {url: %q}\n%s", prometheus.URL, pools(forecasts, `leadTime: 10m, forecast: {query: "demand + #", perNode: 10}`)))
	b.ReportMetric(corePercent(b, replica, 5*time.Minute), "loaded-core-%")
	b.ReportMetric(peakMegabytes(b, replica), "peak-MB")
}
