package server

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
)

const office = `
timezone: Europe/Berlin
pools:
  - name: web
    hardwareProfile: {cpu: 1}
    costPerHour: 0.5
    images: [registry.example.org/shop:1]
    windows: [{name: office, start: "08:00", end: "18:00", nodeCount: 5}]
  - name: ci
    hardwareProfile: {cpu: 1}
    leadTime: 0s
    windows: [{name: flicker, cron: "*/2 * * * *", duration: 1m, nodeCount: 1}]
`

func TestThePlanIsBoundedAndNamesThePoolsZone(t *testing.T) {
	t.Parallel()
	f := start(t, office)
	year := time.Now().Year() + 1
	plan := succeeds[api.Plan](t, f.admin(http.MethodGet, fmt.Sprintf("%s/plan?from=%d-01-15T00:00:00+01:00&for=1d", web, year), ""))
	var steps []string
	for _, step := range plan.Steps {
		steps = append(steps, fmt.Sprintf("%s=%d", step.At.Format("15:04"), step.NodeCount))
	}
	assert.Equal(t, "Europe/Berlin", plan.Timezone)
	assert.Equal(t, []string{"23:00=0", "06:55=5", "17:00=0"}, steps)

	busy := succeeds[api.Plan](t, f.admin(http.MethodGet, "/api/v1/pools/ci/plan", ""))
	require.Len(t, busy.Steps, mostSteps)
	assert.WithinDuration(t, busy.Steps[mostSteps-1].At, busy.Until, 2*time.Hour, "until says where it stops")

	for query, cause := range map[string]string{"for=36d": "at most 35d", "for=7": "unit", "from=monday": "offset", "from=9000-01-01T00:00:00Z": "years away"} {
		assertRefused(t, f.admin(http.MethodGet, web+"/plan?"+query, ""), http.StatusUnprocessableEntity, cause)
	}
}

func TestWithNoClusterUnknownFiguresAreNull(t *testing.T) {
	t.Parallel()
	f := start(t, office, func(s *setup) { s.daemon.Client, s.server.Client, s.daemon.DryRun = nil, nil, true })
	list := succeeds[api.PoolList](t, f.send("", http.MethodGet, "/api/v1/pools", ""))
	require.Len(t, list.Pools, 2)
	assert.True(t, list.Daemon.DryRun)
	assert.Nil(t, list.Pools[1].Warm)
	assert.Equal(t, 5, list.Pools[1].Wanted+list.Pools[1].Next.Wanted, "the window opens or closes next")
	assert.False(t, f.status("web").Ready)

	history := succeeds[api.History](t, f.admin(http.MethodGet, web+"/history", ""))
	assert.NotNil(t, history.Past[0].Wanted)
	assert.Nil(t, history.Past[0].Warm)
	assert.GreaterOrEqual(t, len(history.Ahead), 2)
	assertRefused(t, f.send("unknown", http.MethodGet, web, ""), http.StatusUnauthorized, "not known")
}

func TestAffinityIsSoftUnlessAskedAndNeedsAnImageCache(t *testing.T) {
	t.Parallel()
	f := start(t, office)
	soft := succeeds[corev1.Affinity](t, f.admin(http.MethodGet, web+"/affinity", "")).PodAffinity
	hard := succeeds[corev1.Affinity](t, f.admin(http.MethodGet, web+"/affinity?mode=hard", "")).PodAffinity
	assert.Empty(t, soft.RequiredDuringSchedulingIgnoredDuringExecution)
	assert.Equal(t, hard.RequiredDuringSchedulingIgnoredDuringExecution[0], soft.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm)
	assert.Equal(t, []string{f.namespace}, hard.RequiredDuringSchedulingIgnoredDuringExecution[0].Namespaces)

	assertRefused(t, f.admin(http.MethodGet, web+"/affinity?mode=firm", ""), http.StatusBadRequest, "hard or soft")
	assertRefused(t, f.admin(http.MethodGet, "/api/v1/pools/ci/affinity", ""), http.StatusConflict, "needs images")
}

func TestAPoolWithOnlyWarmUpStepsHasAnAffinity(t *testing.T) {
	t.Parallel()
	f := start(t, "pools: [{name: web, hardwareProfile: {cpu: 1}, warmup: {steps: [{name: weights, image: registry.example.org/fetch:1, command: [fetch]}]}}]")
	hard := succeeds[corev1.Affinity](t, f.admin(http.MethodGet, web+"/affinity?mode=hard", "")).PodAffinity
	assert.Len(t, hard.RequiredDuringSchedulingIgnoredDuringExecution, 1)
}

func manyPools(t testing.TB, count int) http.Handler {
	text := "pools:\n"
	for i := range count {
		text += fmt.Sprintf("  - {name: pool%d, hardwareProfile: {cpu: 1}, windows: [{name: office, days: mon-fri, start: '%02d:%02d', end: '18:00', nodeCount: %d}]}\n", i, i%12, i%60, 1+i%17)
	}
	file, err := config.Parse("many.yaml", []byte(text))
	require.NoError(t, err)
	board := snapshot.NewBoard(snapshot.Daemon{Config: file})
	for _, name := range file.PoolNames() {
		pool, _ := file.Resolve(name, nil)
		board.Publish(decided(&snapshot.Pool{Name: name, Origin: "file", Config: pool}))
	}
	return newServer(Options{Board: board, Budgets: budget.NewTracker(ledger.New(ledger.Options{}), nil), Log: slog.New(slog.DiscardHandler)}, true).handler()
}

func list(handler http.Handler, encoding string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodGet, "http://localhost/api/v1/pools", nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", encoding)
	handler.ServeHTTP(answer, request)
	return answer
}

func TestTheListIsCompressedOnlyForThoseWhoAsk(t *testing.T) {
	handler := manyPools(t, 100)
	for encoding, compressed := range map[string]bool{"": false, "br": false, "gzip;q=0.0": false, "gzip": true, "br, gzip; q=0.5": true} {
		answer := list(handler, encoding)
		assert.Equal(t, compressed, answer.Header().Get("Content-Encoding") == "gzip", encoding)
		assert.Equal(t, !compressed, strings.HasPrefix(answer.Body.String(), `{"pools":[{"name":"pool0"`), encoding)
	}
}

func BenchmarkListOfAThousandPools(b *testing.B) {
	handler := manyPools(b, 1000)
	size := list(handler, "gzip").Body.Len()
	for b.Loop() {
		list(handler, "gzip")
	}
	b.ReportMetric(float64(size)/1000, "kB")
}
