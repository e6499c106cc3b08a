package server

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
)

const batch = "/api/v1/pools/batch"

func overridden(status *api.Status) string {
	var fields []string
	for _, override := range status.Overrides {
		fields = append(fields, override.Field+"="+string(override.Value))
	}
	return strings.Join(fields, " ")
}

func (f *fixture) settings(pool string) api.Settings {
	return succeeds[api.Pool](f.t, f.admin(http.MethodGet, "/api/v1/pools/"+pool, "")).Settings
}

func TestEnsureChangesOnlyTheFieldsThatItNames(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	status := f.change(http.MethodPatch, web, `{"name": "web", "nodeCount": 0, "hardwareProfile": {"memory": "2Gi"}, "podLabels": {"v": 1.10}}`).Status
	assert.Equal(t, 0, status.DesiredPods, "an explicit zero counts")
	assert.Equal(t, `hardwareProfile.memory="2Gi" nodeCount=0 podLabels.v=1.10`, overridden(status))
	assert.Equal(t, "admin", status.Overrides[0].By)
	assert.Equal(t, map[string]string{"cpu": "1", "memory": "2Gi"}, f.settings("web").Requests)

	outcome := f.change(http.MethodPatch, web, `{"nodeCount": null, "zones": null}`)
	assert.Equal(t, 2, outcome.Status.DesiredPods, "null brings the file's value back")
	assert.Equal(t, []string{`"zones" has no override for null to drop`}, outcome.Warnings)

	assertRefused(t, f.admin(http.MethodDelete, web+"/overrides?field=pod", ""), http.StatusNotFound, "it has hardwareProfile.memory, podLabels.v")
	assertRefused(t, f.admin(http.MethodDelete, web+"/overrides?field=", ""), http.StatusNotFound, "no override")
	assertRefused(t, f.admin(http.MethodDelete, web+"/overrides?fields=podLabels", ""), http.StatusBadRequest, `"fields"`)
	assertRefused(t, f.admin(http.MethodDelete, web+"/overrides", `{"field": "podLabels"}`), http.StatusBadRequest, "takes no body")
	assert.Equal(t, `hardwareProfile.memory="2Gi"`, overridden(f.change(http.MethodDelete, web+"/overrides?field=podLabels", "").Status))
	assert.Empty(t, f.change(http.MethodDelete, web+"/overrides", "").Status.Overrides)
	assert.Empty(t, f.stored("web"))
}

func TestABadPatchIsRefusedAndNothingIsStored(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	trigger := func(fields string) string {
		return `{"triggers": [{"name": "q", "valueLocation": "n", ` + fields + `}]}`
	}
	for name, c := range map[string]struct {
		path, body string
		status     int
		cause      string
	}{
		"malformed":             {web, `{"nodeCount": }`, 400, "not valid JSON"},
		"not an object":         {web, `null`, 400, "JSON object"},
		"a repeat deep inside":  {web, `{"hardwareProfile": {"cpu": 1, "cpu": 2}}`, 400, "duplicate field"},
		"nested without end":    {web, strings.Repeat(`{"a":`, 100) + "1" + strings.Repeat("}", 100), 422, "nested deeper"},
		"an unknown field":      {web, `{"nodeCuont": 1}`, 422, "nodeCount"},
		"a negative count":      {web, `{"nodeCount": -1}`, 422, "nodeCount"},
		"a huge count":          {web, `{"nodeCount": 1000000000}`, 422, "nodeCount"},
		"another name":          {web, `{"name": "ci"}`, 422, "renamed"},
		"a floor with no pods":  {web, `{"floor": 1}`, 422, "podSelector"},
		"a local file":          {web, trigger(`"url": "http://127.0.0.1:1/", "httpConfig": {"bearer_token_file": "admin"}`), 422, "cannot be set through the API"},
		"a password":            {web, trigger(`"url": "http://u:hunter2@127.0.0.1:1/"`), 422, "holds a credential"},
		"an empty ttl":          {web + "?ttl=", `{"nodeCount": 1}`, 422, "ttl"},
		"a new pool's no shape": {batch, `{"nodeCount": 1}`, 422, "there is no pool batch"},
		"a new pool of nothing": {batch, `{}`, 422, "needs a hardwareProfile"},
	} {
		t.Run(name, func(t *testing.T) {
			got := f.admin(http.MethodPatch, c.path, c.body)
			assertRefused(t, got, c.status, c.cause)
			assert.NotContains(t, got.body, "hunter2")
		})
	}
	assert.Empty(t, f.stored("web"))
	assert.False(t, f.daemon.Store.Get("batch").Exists)
	assert.NotContains(t, f.log.String(), "hunter2")
}

func TestAnOverrideWithATTLGivesWayToTheOneBefore(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	f.change(http.MethodPatch, web, `{"nodeCount": 5}`)
	assert.Equal(t, 9, f.change(http.MethodPatch, web+"?ttl=1h", `{"nodeCount": 9}`).Status.DesiredPods)
	f.change(http.MethodPatch, web+"?ttl=300ms", `{"nodeCount": 7}`)
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, 9, f.daemon.Board.Pool("web").Decision.Count) })

	f.change(http.MethodPatch, web+"?ttl=1h", `{"podSelector": "app=web"}`)
	assertRefused(t, f.admin(http.MethodPatch, web, `{"floor": 3}`), http.StatusUnprocessableEntity, "once an override expires")
}

func TestTheAnswerWarnsWhenAChangeHasNoEffect(t *testing.T) {
	t.Parallel()
	f := start(t, `
pools:
  - name: web
    hardwareProfile: {cpu: 1}
    maxNodeCount: 10
    windows:
      - {name: always, days: mon-sun, nodeCount: 4}
      - {name: extra, days: mon-sun, nodeCount: 1, add: true}
      - {name: past, from: 2020-01-01T00:00, until: 2020-01-02T00:00, nodeCount: 7}
  - {name: ci, hardwareProfile: {cpu: 1}, maxNodeCount: 10}
`)
	for _, c := range []struct{ path, body, want string }{
		{web, `{"nodeCount": 8}`, `window "always" is open, and its nodeCount of 4 replaces the pool's 8`},
		{web, `{"maxNodeCount": 20}`, ``},
		{"/api/v1/pools/ci", `{"nodeCount": 11}`, `maxNodeCount cuts the count to 10`},
		{"/api/v1/pools/ci", `{"nodeCount": 1, "suspended": true}`, `the pool is suspended, and has no placeholders until it is resumed`},
	} {
		assert.Equal(t, c.want, strings.Join(f.change(http.MethodPatch, c.path, c.body).Warnings, "; "), c.body)
	}
}

func TestAPoolIsMadeAndTerminatedThroughTheAPI(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	made := f.admin(http.MethodPatch, batch, `{"hardwareProfile": {"cpu": 2}, "nodeCount": 1}`)
	assert.Equal(t, http.StatusCreated, made.status)
	assert.Equal(t, "api", succeeds[api.Outcome](t, made).Status.Origin)
	f.hold(batch+"/holds/a", `{"nodeCount": 5, "ttl": "1h"}`)

	assertRefused(t, f.admin(http.MethodDelete, batch+"/overrides", ""), http.StatusConflict, "terminate it instead")
	assertRefused(t, f.admin(http.MethodDelete, batch+"/overrides?field=hardwareProfile", ""), http.StatusUnprocessableEntity, "how large")
	assertRefused(t, f.admin(http.MethodDelete, web, ""), http.StatusConflict, "remove it from the file, or suspend it")

	f.change(http.MethodDelete, batch, "")
	for _, route := range []string{"GET /status", "POST /suspend", "POST /reconcile", "DELETE /overrides", "DELETE /holds/a"} {
		method, path, _ := strings.Cut(route, " ")
		assertRefused(t, f.admin(method, batch+path, ""), http.StatusNotFound, "no pool batch")
	}
	again := f.change(http.MethodPatch, batch, `{"hardwareProfile": {"cpu": 1}}`).Status
	assert.Equal(t, []int{0, 0}, []int{again.DesiredPods, len(again.Holds)}, "nothing of the old pool is left")
}

func TestAChangeToAPoolWithATTLEndsWithIt(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	end := f.change(http.MethodPatch, batch+"?ttl=1h", `{"hardwareProfile": {"cpu": 2}}`).Status.Overrides[0].ExpiresAt
	outcome := f.change(http.MethodPost, batch+"/suspend", "")
	assert.Equal(t, end, outcome.Status.Overrides[1].ExpiresAt)
	require.Len(t, outcome.Warnings, 1)
	assert.Contains(t, outcome.Warnings[0], "the pool ends at")
}

func TestSwitchesLeaveNoOverrideThatTheFileMakesNeedless(t *testing.T) {
	t.Parallel()
	f := start(t, `
pools:
  - {name: web, hardwareProfile: {cpu: 1}, nodeCount: 2}
  - {name: ci, hardwareProfile: {cpu: 1}, nodeCount: 2, suspended: true, circuitBreakerEnabled: true}
`)
	const ci = "/api/v1/pools/ci"
	for _, c := range []struct {
		method, path, body, overrides string
		count                         int
	}{
		{http.MethodPost, web + "/suspend", ``, `suspended=true`, 0},
		{http.MethodPost, web + "/resume", ``, ``, 2},
		{http.MethodPut, web + "/circuit-breaker", `{"enabled": true}`, `circuitBreakerEnabled=true`, 2},
		{http.MethodPut, web + "/circuit-breaker", `{"enabled": false}`, ``, 2},
		{http.MethodPost, ci + "/resume", ``, `suspended=false`, 2},
		{http.MethodPut, ci + "/circuit-breaker", `{"enabled": false}`, `suspended=false circuitBreakerEnabled=false`, 2},
	} {
		status := f.change(c.method, c.path, c.body).Status
		assert.Equal(t, c.overrides, overridden(status), "%s %s", c.path, c.body)
		assert.Equal(t, c.count, status.DesiredPods, "%s %s", c.path, c.body)
	}
	assertRefused(t, f.admin(http.MethodPut, web+"/circuit-breaker", `{}`), http.StatusUnprocessableEntity, "true or false")
}

func TestOverridesAfterTheFileHasChanged(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	f.change(http.MethodPatch, batch, `{"hardwareProfile": {"cpu": 8}, "nodeCount": 9}`)
	f.change(http.MethodPatch, "/api/v1/pools/ci", `{"floor": 3, "nodeCount": 1}`)
	f.hold(web+"/holds/a", `{"nodeCount": 1, "ttl": "1h"}`)
	f.reload(`
pools:
  - {name: batch, hardwareProfile: {cpu: 1}, nodeCount: 2}
  - {name: ci, hardwareProfile: {cpu: 1}}
`)

	t.Run("the file takes a pool over, and a change starts afresh", func(t *testing.T) {
		assert.Empty(t, f.status("batch").Overrides)
		assertRefused(t, f.admin(http.MethodDelete, batch, ""), http.StatusConflict, "is in the configuration file")
		status := f.change(http.MethodPatch, batch, `{"maxNodeCount": 5}`).Status
		assert.Equal(t, "maxNodeCount=5", overridden(status))
		assert.Equal(t, 2, status.DesiredPods)
		assert.Equal(t, store.OriginFile, f.daemon.Store.Get("batch").Origin)
	})
	t.Run("overrides that no longer fit can be dropped one at a time", func(t *testing.T) {
		assertRefused(t, f.admin(http.MethodPatch, "/api/v1/pools/ci", `{"nodeCount": 2}`), http.StatusUnprocessableEntity, "correct or reset those")
		assert.Len(t, f.change(http.MethodDelete, "/api/v1/pools/ci/overrides?field=nodeCount", "").Warnings, 1)
		assert.Empty(t, f.change(http.MethodDelete, "/api/v1/pools/ci/overrides?field=floor", "").Warnings)
	})
	t.Run("a pool that has left the file keeps its record", func(t *testing.T) {
		assertRefused(t, f.admin(http.MethodPatch, web, `{"nodeCount": 1}`), http.StatusUnprocessableEntity, "there is no pool web")
		assertRefused(t, f.admin(http.MethodDelete, web, ""), http.StatusConflict, "pruneAfter")
		assert.Contains(t, f.stored("web"), `"id":"a"`)
	})
}

func TestAFollowerPassesReconcileOnToTheLeader(t *testing.T) {
	t.Parallel()
	leader := start(t, twoPools)
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.True(c, leader.daemon.Board.Daemon().Leading) })
	assert.Equal(t, http.StatusOK, leader.admin(http.MethodPost, web+"/reconcile", "").status)
	assert.Zero(t, leader.daemon.Store.Get("web").ReconcileAt)

	assert.Equal(t, http.StatusAccepted, leader.replica().admin(http.MethodPost, web+"/reconcile", "").status)
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.NotZero(c, leader.daemon.Board.Pool("web").Record.ReconcileAt) })
}

func TestReconcileRetriesAFailingWriteAndAFreshReadDoesNot(t *testing.T) {
	t.Parallel()
	var retries atomic.Int32
	f := start(t, twoPools, func(s *setup) { s.server.Retry = func(string) { retries.Add(1) } })
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.True(c, f.daemon.Board.Daemon().Leading) })
	assert.Equal(t, http.StatusOK, f.admin(http.MethodGet, web+"/status?fresh=true", "").status)
	assert.Zero(t, retries.Load())
	assert.Equal(t, http.StatusOK, f.admin(http.MethodPost, web+"/reconcile", "").status)
	assert.EqualValues(t, 1, retries.Load())
}

func TestStatusHidesTheQueryOfAnOverriddenURL(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	status := f.change(http.MethodPatch, web, `{"triggers": [{"name": "q", "url": "`+f.url+`/healthz?a=1&k=hunter2", "valueLocation": "n"}]}`).Status
	assert.Contains(t, overridden(status), `/healthz?...","valueLocation"`)
	assert.NotContains(t, f.admin(http.MethodGet, web, "").body, "hunter2")
}
