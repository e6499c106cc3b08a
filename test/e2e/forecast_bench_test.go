package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/testcluster"
	"github.com/forewarm/forewarm/scheduler"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// BenchmarkAWindowOpensWhileForecastsLoad reports how late a window is applied, as seen by polling, while 100 pools load 28 days each.
func BenchmarkAWindowOpensWhileForecastsLoad(b *testing.B) {
	const pools = 100
	prometheus := testcluster.NewPrometheus(b, testcluster.PrometheusOptions{})
	for b.Loop() {
		s := scene.New(b, cluster, "pools: [{name: web, hardwareProfile: {cpu: 1}}]")
		daemon := s.Start()
		daemon.WaitToLead()

		var config strings.Builder
		opens := time.Now().UTC().Add(15 * time.Second).Truncate(time.Second)
		fmt.Fprintf(&config, "prometheus: {url: %q}\npools:\n", prometheus.URL)
		fmt.Fprintf(&config, "- {name: web, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, leadTime: 0s, windows: [{name: launch, from: %q, until: %q, nodeCount: 1}]}\n",
			opens.Format(time.RFC3339), opens.Add(time.Hour).Format(time.RFC3339))
		for i := range pools {
			fmt.Fprintf(&config, "- {name: f%d, hardwareProfile: {cpu: 1}, forecast: {query: 'vector(time() * time() %% %d)', observeOnly: true}}\n", i, 101+2*i)
		}
		s.Write(config.String())
		s.WaitForCount("web", 1)
		b.ReportMetric(float64(time.Since(opens).Milliseconds()), "ms-late")

		loaded := 0
		for i := range pools {
			if daemon.Status(b, fmt.Sprintf("f%d", i)).Forecast.Health == scheduler.HealthOK {
				loaded++
			}
		}
		daemon.Kill()
		require.True(b, loaded > 0 && loaded < pools, "%d forecasts had loaded, so the window did not open in their midst", loaded)
		b.ReportMetric(float64(loaded), "loaded")
	}
}
