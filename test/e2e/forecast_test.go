package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/scheduler"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// Each cycle ends with a spike from one node's worth of demand to five.
const (
	spikeCycle  = 30 * time.Second
	spikeLength = 12 * time.Second
)

func spiking(at time.Time) bool { return at.Sub(at.Truncate(spikeCycle)) >= spikeCycle-spikeLength }

func TestAForecastWarmsUpBeforeASpikeAndHoldsThroughAnOutage(t *testing.T) {
	t.Parallel()
	prometheus := testcluster.NewPrometheus(t, testcluster.PrometheusOptions{})
	// The series runs on into the future, which no query of the daemon's reaches.
	series, now := testcluster.Series{Name: "requests"}, time.Now().Truncate(time.Second)
	for at := now.Add(-15 * time.Minute); at.Before(now.Add(9 * time.Minute)); at = at.Add(time.Second) {
		series.Samples = append(series.Samples, testcluster.Sample{Time: at, Value: map[bool]float64{false: 60, true: 450}[spiking(at)]})
	}
	require.NoError(t, prometheus.Load(t.Context(), series))

	s := scene.New(t, cluster, fmt.Sprintf(`
prometheus: {url: %q}
pools:
  - name: web
    hardwareProfile: {cpu: 1}
    nodeSelector: {test: $NS}
    leadTime: 10s
    forecast: {query: sum(requests), perNode: 100, step: 1s, history: 15m, reactionTime: 6s, scaleDownDelay: 0s}
`, prometheus.URL))
	cluster.Node(t, testcluster.Node{Labels: s.OwnNodes(), CPU: "8"})
	daemon := s.Start()
	waitFor := func(demand float64, placeholders int) {
		t.Helper()
		daemon.WaitFor("web", func(c *assert.CollectT, status api.Status) {
			require.NotNil(c, status.Forecast)
			assert.Equal(c, &demand, status.Forecast.Demand)
			assert.Equal(c, placeholders, status.DesiredPods)
			assert.Equal(c, placeholders, status.Warm)
		})
	}

	t.Log("between spikes nothing is kept; placeholders are warm before the next, stay while its autoscaler lags, and go within it")
	waitFor(60, 0)
	counts := s.WatchCounts("web")
	waitFor(60, 4)
	waitFor(450, 4)
	waitFor(450, 0)
	assert.Equal(t, 4, slices.Max(counts.Seen()))

	t.Log("an outage keeps what was last asked for")
	// On a busy machine the outage may begin just after the placeholders have gone.
	for held := false; !held; {
		waitFor(60, 4)
		prometheus.Stop()
		daemon.WaitForCondition("web", condition.SourceFailing.Type, "connection refused")
		if held = daemon.Status(t, "web").Decision.Count == 4; !held {
			require.NoError(t, prometheus.Start(t.Context()))
		}
	}
	s.WaitForCount("web", 4)
	counts = s.WatchCounts("web")
	spikeOver := time.Now().Truncate(spikeCycle).Add(spikeCycle + 2*time.Second)
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.True(c, time.Now().After(spikeOver)) })
	assert.Equal(t, []int{4}, counts.Seen())

	require.NoError(t, prometheus.Start(t.Context()))
	s.WaitForCount("web", 0)
	daemon.WaitFor("web", func(c *assert.CollectT, status api.Status) {
		assert.Equal(c, scheduler.HealthOK, status.Forecast.Health)
		require.NotNil(c, status.Forecast.CostRatio)
		assert.Less(c, *status.Forecast.CostRatio, 0.5)
	})
}
