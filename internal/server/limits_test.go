package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
)

// storeFullRecord writes pool web's record as large as any version has let holds make it.
func (f *fixture) storeFullRecord(ids ...string) {
	var holds []store.Hold
	for _, id := range ids {
		holds = append(holds, store.Hold{ID: id, NodeCount: 5, ExpiresAt: time.Now().Add(time.Hour), Reason: strings.Repeat("x", 1000)})
	}
	text, err := json.Marshal(holds)
	require.NoError(f.t, err)
	padding := strings.Repeat("x", 1_000_000-len("format1originfileholds")-len(text))
	_, err = cluster.Client.CoreV1().ConfigMaps(f.namespace).Create(f.t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: f.daemon.Store.Name("web"), Labels: map[string]string{provisioner.LabelInstance: f.namespace, provisioner.LabelPool: "web"},
		},
		Data: map[string]string{"format": "1", "origin": "file", "holds": strings.Replace(string(text), "xx", "xx"+padding, 1)},
	}, metav1.CreateOptions{})
	require.NoError(f.t, err)
}

func podLabels(count int) string {
	var labels []string
	for i := range count {
		labels = append(labels, fmt.Sprintf(`"l%d":"v"`, i))
	}
	return `{"podLabels":{` + strings.Join(labels, ",") + `}}`
}

func TestAPoolCanAlwaysBeStopped(t *testing.T) {
	t.Parallel()
	for name, fill := range map[string]func(*fixture){
		"full of holds":     func(f *fixture) { f.storeFullRecord("a") },
		"full of overrides": func(f *fixture) { f.change(http.MethodPatch, web, podLabels(500)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, twoPools)
			fill(f)
			assert.GreaterOrEqual(t, f.admin(http.MethodPatch, web, `{"nodeCount": 3}`).status, http.StatusBadRequest, "the record is full")
			f.change(http.MethodPost, web+"/suspend", "")
			assert.Zero(t, f.status("web").DesiredPods)
			f.change(http.MethodPatch, web, `{"maxNodeCount": 0}`)
			f.change(http.MethodPost, web+"/resume", "")
			assert.Zero(t, f.status("web").DesiredPods)
		})
	}
}

func TestAHugePatchIsRefusedWithoutTheRecord(t *testing.T) {
	t.Parallel()
	// A dry run answers 503 to whatever reaches the store.
	f := start(t, twoPools, func(s *setup) { s.daemon.DryRun = true })
	assertRefused(t, f.admin(http.MethodPatch, web, podLabels(60_000)), http.StatusUnprocessableEntity, "more than 1000 fields")
}

func TestADamagedRecordKeepsTheCountAndSaysWhy(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	f.notify(firing("a", "web", "6"))
	testcluster.Eventually(t, func(c *assert.CollectT) {
		deployment, err := cluster.Client.AppsV1().Deployments(f.namespace).Get(t.Context(), "c3pp-web", metav1.GetOptions{})
		require.NoError(c, err)
		assert.EqualValues(c, 6, *deployment.Spec.Replicas)
	})
	unlabel := `{"metadata": {"labels": {"forewarm.io/pool": null}}}`
	_, err := cluster.Client.CoreV1().ConfigMaps(f.namespace).Patch(t.Context(), f.daemon.Store.Name("web"),
		"application/merge-patch+json", []byte(unlabel), metav1.PatchOptions{})
	require.NoError(t, err)
	testcluster.Eventually(t, func(c *assert.CollectT) {
		pool := f.daemon.Board.Pool("web")
		assert.True(c, meta.IsStatusConditionTrue(pool.Status.Conditions, "RecordUnreadable"))
		assert.Equal(c, 6, pool.Decision.Count)
	})
}

func TestAThousandOrdinaryAlertsAreHeldAndResolvedBeforeNewOnes(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	var first, second, last []string
	long := func(alert string) string {
		return strings.Replace(alert, "{", `{"generatorURL": "`+strings.Repeat("q", 1000)+`", `, 1)
	}
	for i := range 1000 {
		first = append(first, long(firing("old"+strconv.Itoa(i), "web", "1")))
		second = append(second, long(firing("new"+strconv.Itoa(i), "web", "1")), long(resolved("old"+strconv.Itoa(i), "web")))
		last = append(last, long(resolved("new"+strconv.Itoa(i), "web")))
	}
	assert.Equal(t, 1000, f.notify(first...).Held)
	assert.Empty(t, f.notify(second...).Refused)
	assert.Equal(t, 1000, f.notify(last...).Released)
	assert.Empty(t, f.stored("web"))

	assertRefused(t, f.admin(http.MethodPost, hook, alerts(strings.Repeat("{},", 50_000)+"{}")), http.StatusRequestEntityTooLarge, "50001 alerts")
}

func TestAlertsThatDoNotFitHoldUpNoResolutionOrRenewal(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	f.storeFullRecord("large", "alertmanager:over", "alertmanager:still")
	var each []string
	for i := range 20 {
		each = append(each, firing(strconv.Itoa(i), "web", "1"))
	}
	receipt := f.notify(append(each, resolved("over", "web"), firing("still", "web", "1"))...)
	assert.Equal(t, 1, receipt.Released)
	assert.Equal(t, 1, receipt.Held, "the renewal")
	require.Len(t, receipt.Refused, 20)
	assert.Contains(t, receipt.Refused[0], "1 MB")
	assert.False(t, strings.Contains(f.stored("web"), "alertmanager:over"))
}
