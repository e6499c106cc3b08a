package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

func (f *fixture) hold(path, body string) api.Hold {
	f.t.Helper()
	return succeeds[api.Hold](f.t, f.send(tokenOf("requester"), http.MethodPut, path, body))
}

func TestAHoldIsMadeRenewedAndReleased(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	const airflow = web + "/holds/scheduled__2027-03-01T09:00:00.123+00:00"

	made := f.send(tokenOf("requester"), http.MethodPut, airflow, `{"nodeCount": 20, "ttl": "1h", "reason": "nightly"}`)
	assert.Equal(t, http.StatusCreated, made.status)
	first := succeeds[api.Hold](t, made)
	assert.Equal(t, "scheduled__2027-03-01T09:00:00.123+00:00", first.ID)
	assert.Equal(t, api.HoldWarming, first.State)
	assert.Equal(t, 20, *first.Granted)
	assert.Equal(t, "requester", first.By)
	assert.Equal(t, time.Hour, first.ExpiresAt.Sub(first.AcceptedAt))

	second := succeeds[api.Hold](t, f.admin(http.MethodPost, web+"/holds", "\ufeff"+`{"nodeCount": 15, "ttl": "1d"}`))
	assert.Equal(t, api.HoldCapped, second.State)
	assert.Equal(t, 10, *second.Granted)
	assert.Equal(t, &scheduler.Cap{By: "maxNodeCount", Count: 30}, second.Cap)
	assert.Equal(t, "0 of 15 warm. Only 10 granted: the pool is capped at 30 by maxNodeCount, and older holds want 20.", second.Message)

	renewed := f.admin(http.MethodPut, airflow, `{"nodeCount": 5, "ttl": "2h"}`)
	assert.Equal(t, http.StatusOK, renewed.status)
	holds := succeeds[api.HoldList](t, f.admin(http.MethodGet, web+"/holds", "")).Holds
	require.Len(t, holds, 2)
	assert.Equal(t, []string{first.ID, second.ID}, []string{holds[0].ID, holds[1].ID}, "a renewal keeps its place")
	assert.Equal(t, 20, f.status("web").DesiredPods)

	assert.True(t, succeeds[api.Release](t, f.admin(http.MethodDelete, airflow, "")).Released)
	assert.False(t, succeeds[api.Release](t, f.admin(http.MethodDelete, airflow, "")).Released, "a retry is harmless")
	assertRefused(t, f.admin(http.MethodGet, airflow, ""), http.StatusNotFound, "has no hold")
	assert.Equal(t, 15, f.status("web").DesiredPods)
}

func TestAHoldActsALeadTimeBeforeItsStart(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	later := f.hold(web+"/holds/later", `{"nodeCount": 40, "ttl": "1h", "startAt": "+2h"}`)
	assert.Equal(t, api.HoldScheduled, later.State)
	assert.Equal(t, 30, *later.Granted)
	assert.Equal(t, time.Hour, later.ExpiresAt.Sub(later.StartAt))
	status := f.status("web")
	assert.Equal(t, 2, status.DesiredPods)
	assert.Equal(t, 30, status.Next.Wanted)
	assert.Equal(t, later.StartAt.Add(-5*time.Minute), status.Next.At)

	soon := time.Now().Add(4 * time.Minute).In(time.FixedZone("", 2*3600)).Format(time.RFC3339)
	assert.Equal(t, api.HoldWarming, f.hold(web+"/holds/soon", `{"nodeCount": 7, "ttl": "1h", "startAt": "`+soon+`"}`).State)
	assert.Equal(t, 7, f.status("web").DesiredPods)
}

func TestAFloorKeepsItsSelectorInOneForm(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	hold := f.hold(web+"/holds/a", `{"floor": 4, "ttl": "1h", "podSelector": "tier in (b, a) , app = x", "refill": false}`)
	assert.Equal(t, 4, hold.Floor)
	assert.Equal(t, "app=x,tier in (a,b)", hold.PodSelector)
	assert.False(t, hold.Refill)
	assert.True(t, f.hold("/api/v1/pools/ci/holds/b", `{"floor": 4, "ttl": "1h"}`).Refill, "the pool's own selector is enough")
}

func TestABadHoldIsRefusedAndNothingIsStored(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	with := func(fields string) string { return `{"nodeCount": 1, "ttl": "1h", ` + fields + `}` }
	for name, c := range map[string]struct {
		path, body string
		status     int
		cause      string
	}{
		"no body":                {"", ``, 400, "must be a JSON object"},
		"a list":                 {"", `[]`, 400, "must be a JSON object"},
		"cut short":              {"", `{"nodeCount": 1,`, 400, "not valid JSON"},
		"a second object":        {"", with(`"reason": ""`) + `{}`, 400, "not valid JSON"},
		"an unknown field":       {"", with(`"count": 1`), 400, `unknown field "count"; the fields are id, nodeCount`},
		"a field's wrong case":   {"", `{"nodecount": 1, "ttl": "1h"}`, 400, `unknown field "nodecount"`},
		"a repeated field":       {"", with(`"nodeCount": 9`), 400, `duplicate field "nodeCount"`},
		"a fraction":             {"", `{"nodeCount": 2.5, "ttl": "1h"}`, 400, "nodeCount must be a whole number"},
		"a count past 64 bits":   {"", `{"nodeCount": 99999999999999999999, "ttl": "1h"}`, 400, "nodeCount must be a whole number"},
		"a ttl as a number":      {"", `{"nodeCount": 1, "ttl": 3600}`, 400, "ttl must be a string"},
		"a negative count":       {"", `{"nodeCount": -1, "ttl": "1h"}`, 422, "nodeCount is -1"},
		"a huge floor":           {"", `{"floor": 100001, "ttl": "1h", "podSelector": "a=b"}`, 422, "floor is 100001"},
		"no count":               {"", `{"ttl": "1h"}`, 422, "needs a nodeCount or a floor"},
		"both counts":            {"", with(`"floor": 1`), 422, "not both"},
		"no ttl":                 {"", `{"nodeCount": 1}`, 422, "needs a ttl"},
		"a ttl with no unit":     {"", `{"nodeCount": 1, "ttl": "60"}`, 422, "with its unit"},
		"a ttl of zero":          {"", `{"nodeCount": 1, "ttl": "0s"}`, 422, "above zero"},
		"a ttl past the most":    {"", `{"nodeCount": 1, "ttl": "7d1s"}`, 422, "maxHoldTTL"},
		"a start with no offset": {"", with(`"startAt": "2027-03-01T09:00"`), 422, "with its offset"},
		"a start long past":      {"", with(`"startAt": "2020-01-01T00:00:00Z"`), 422, "already be over"},
		"a start far ahead":      {"", with(`"startAt": "9999-12-31T23:30:00Z"`), 422, "more than a year"},
		"a long reason":          {"", with(`"reason": "` + strings.Repeat("é", 129) + `"`), 422, "258 bytes"},
		"a selector on spare":    {"", with(`"podSelector": "a=b"`), 422, "apply to a floor"},
		"a bad selector":         {"", `{"floor": 1, "ttl": "1h", "podSelector": "a in b"}`, 422, "not a label selector"},
		"a floor with no pods":   {"", `{"floor": 1, "ttl": "1h"}`, 422, "add a podSelector"},
		"two ids":                {"", with(`"id": "b"`), 422, "in the path"},
		"a line break in the id": {web + "/holds/a%0Ab", with(`"reason": ""`), 422, `"a\nb"`},
		"a stray parameter":      {web + "/holds/a?ttl=1h", with(`"reason": ""`), 400, `parameter "ttl"`},
		"an unknown pool":        {"/api/v1/pools/nope/holds/a", with(`"reason": ""`), 404, "no pool nope"},
		"no pool's name":         {"/api/v1/pools/We%2Fb/holds/a", with(`"reason": ""`), 404, "not a pool's name"},
	} {
		t.Run(name, func(t *testing.T) {
			if c.path == "" {
				c.path = web + "/holds/a"
			}
			assertRefused(t, f.admin(http.MethodPut, c.path, c.body), c.status, c.cause)
		})
	}
	assertRefused(t, f.admin(http.MethodDelete, "/api/v1/pools/nope/holds/a", ""), http.StatusNotFound, "no pool nope")
	assert.Empty(t, f.stored("web"))
	assert.False(t, f.daemon.Store.Get("nope").Exists)
}

func TestAPoolTakesAThousandLiveHolds(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	f.edit("web", func(record *store.Record) {
		for i := range mostHolds {
			record.Holds = append(record.Holds, store.Hold{ID: fmt.Sprint(i), NodeCount: 1, ExpiresAt: time.Now().Add(time.Hour)})
		}
		record.Holds[0].ExpiresAt = time.Now().Add(-time.Second)
	})
	const one = `{"nodeCount": 1, "ttl": "1h"}`
	f.hold(web+"/holds/last", one)
	assertRefused(t, f.admin(http.MethodPut, web+"/holds/more", one), http.StatusConflict, "1000 holds")
	f.hold(web+"/holds/last", one)
	assert.NotContains(t, f.stored("web"), `"more"`)
}

func TestAnyReplicaKnowsWhatAnotherHasJustAcknowledged(t *testing.T) {
	t.Parallel()
	one := start(t, twoPools)
	other := one.replica(func(s *setup) { s.daemon.Client = withSlowWatches(t) })

	one.change(http.MethodPatch, "/api/v1/pools/batch", `{"hardwareProfile": {"cpu": 1}}`)
	assert.Equal(t, 3, *other.hold("/api/v1/pools/batch/holds/a", `{"nodeCount": 3, "ttl": "1h"}`).Granted)

	assert.True(t, other.hold(web+"/holds/b", `{"nodeCount": 0, "ttl": "1h"}`).Ready)
	one.hold(web+"/holds/b", `{"nodeCount": 9, "ttl": "1h"}`)
	raised := succeeds[api.Hold](t, other.admin(http.MethodGet, web+"/holds/b", ""))
	assert.Equal(t, 9, raised.Wanted)
	assert.False(t, raised.Ready)

	one.hold(web+"/holds/c", `{"nodeCount": 1, "ttl": "1h"}`)
	assert.Equal(t, http.StatusOK, other.admin(http.MethodGet, web+"/holds/c", "").status)
}

func TestAStoredHoldIsAcknowledgedEvenIfThePassFails(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools, func(s *setup) {
		s.server.Refresh = func(context.Context, string) error { return errors.New("shutting down") }
	})
	hold := f.hold(web+"/holds/a", `{"nodeCount": 3, "ttl": "1h"}`)
	assert.Equal(t, api.HoldUnknown, hold.State)
	assert.Nil(t, hold.Granted)
	assert.Contains(t, f.stored("web"), `"id":"a"`)
}

func TestAChangeThatCannotBeStoredIsNeverAcknowledged(t *testing.T) {
	t.Parallel()
	writes := func(t *testing.T, f *fixture, status int, cause string) {
		assertRefused(t, f.admin(http.MethodPut, web+"/holds/a", `{"nodeCount": 3, "ttl": "1h"}`), status, cause)
		assertRefused(t, f.admin(http.MethodPatch, web, `{"nodeCount": 3}`), status, cause)
		assertRefused(t, f.admin(http.MethodPost, hook, alerts(firing("a", "web", "3"))), status, cause)
		assert.Empty(t, f.stored("web"))
	}
	t.Run("a dry run", func(t *testing.T) {
		writes(t, start(t, twoPools, func(s *setup) { s.daemon.DryRun = true }), http.StatusServiceUnavailable, "--dry-run")
	})
	t.Run("a cluster that refuses", func(t *testing.T) {
		f := start(t, twoPools)
		namespaces := cluster.Client.CoreV1().Namespaces()
		require.NoError(t, namespaces.Delete(t.Context(), f.namespace, metav1.DeleteOptions{}))
		waitUntilTerminating(t, f.namespace)
		writes(t, f, http.StatusServiceUnavailable, "being terminated")
	})
	t.Run("a record from a newer version", func(t *testing.T) {
		f := start(t, twoPools)
		configMaps := cluster.Client.CoreV1().ConfigMaps(f.namespace)
		newer, err := configMaps.Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: f.daemon.Store.Name("web"), Labels: map[string]string{"forewarm.io/instance": f.namespace, "forewarm.io/pool": "web"}},
			Data:       map[string]string{"format": "2"},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		writes(t, f, http.StatusConflict, "newer Forewarm")
		assert.True(t, f.status("web").Frozen)
		after, err := configMaps.Get(t.Context(), newer.Name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, newer.ResourceVersion, after.ResourceVersion)
	})
}
