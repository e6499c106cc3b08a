package provisioner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/condition"
)

func TestADaemonFromAnotherNamespaceTouchesNothingUntilItIsHandedThePool(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, kube)
	f.owner.Home = "production"
	f.start(f.namespace)
	f.addNode("")
	f.target.Spec.Cache.Images = []string{f.image("shop")}
	f.warm(1)

	f.owner.Home, f.target.Count, f.target.Spec.Cache.BreakerOpen = "laptop", 2, true
	f.start(f.namespace)
	status := f.untilCondition(condition.NameConflict.Type, "NotOwned", "DaemonSet "+f.namespace+"/c3pp-web-images and Deployment "+f.namespace+
		`/c3pp-web: kept by the daemon in namespace "production", so left alone; to hand that over, stop that daemon and remove the annotation forewarm.io/home`)
	assert.Equal(t, []int{0, 0, 0, 0, 0}, cacheFigures(status))
	assert.Empty(t, f.Pools())
	require.NoError(t, f.Scale(t.Context(), "web", 0, ""))
	require.NoError(t, f.Delete(t.Context(), "web"))
	assert.Empty(t, f.transport.take())

	f.editDeployment(`{"metadata":{"annotations":{"forewarm.io/home":null}}}`)
	f.until(func(c *assert.CollectT, s Status) { assert.Equal(c, 2, s.PodStates.Running) })
	assert.Equal(t, "laptop", f.deployment(t).Annotations[AnnotationHome])
}

func TestAdoptionRollsNoPods(t *testing.T) {
	f := newFixture(t)
	f.addNode("")
	f.target.Spec.Cache.Images = []string{f.image("shop")}
	f.warm(1)
	f.editDeployment(`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}}}}}`)
	before, cachePods := f.deployment(t).Spec, f.podUIDs(t, RoleImageCache)

	f.owner.Home = "production"
	f.start(f.namespace)
	var writes []string
	f.until(func(c *assert.CollectT, _ Status) {
		writes = append(writes, f.transport.accepted()...)
		assert.ElementsMatch(c, []string{"PATCH deployments/c3pp-web", "PATCH daemonsets/c3pp-web-images"}, writes)
	})
	f.assertQuiet()
	assert.Equal(t, "production", f.deployment(t).Annotations[AnnotationHome])
	assert.Equal(t, before, f.deployment(t).Spec)
	assert.Equal(t, cachePods, f.podUIDs(t, RoleImageCache))

	f.owner.Home, f.target.Spec.PauseImage = "", "mirror/pause"
	f.start(f.namespace)
	f.until(func(c *assert.CollectT, _ Status) {
		assert.Equal(c, "mirror/pause", f.deployment(c).Spec.Template.Spec.Containers[0].Image)
	})
	assert.Equal(t, "production", f.deployment(t).Annotations[AnnotationHome], "an owner with no home neither checks nor erases it")
}

func TestAnObjectDisownedWhileTheWatchIsBehindIsNotDeleted(t *testing.T) {
	f := newFixture(t)
	f.settleAtZero()
	f.transport.held.Lock()
	defer f.transport.held.Unlock()
	f.editDeployment(`{"metadata":{"labels":{"forewarm.io/instance":null}}}`)

	f.target.Spec.DisablePlaceholders = true
	f.apply()
	require.ErrorContains(t, f.Delete(t.Context(), "web"), "delete Deployment "+f.namespace+"/c3pp-web")
	assert.Nil(t, f.deployment(t).DeletionTimestamp)
}

func TestACopyWithTheLabelsKeptIsNotOurs(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, kube)
	f.addNode("")
	for name, pool := range map[string]string{"c3pp-web-old": "web", "c3pp-webold": "web", "c3pp-web-older": ""} {
		copied := Render(f.owner, f.target.Spec, 1).Deployment
		copied.Name, copied.Labels[LabelPool], copied.Spec.Template.Spec.PriorityClassName = name, pool, ""
		create[*appsv1.Deployment](t, kube.Client.AppsV1().Deployments(f.namespace), copied)
	}
	f.eventually(func(c *assert.CollectT) { assert.Len(c, f.pods(c, RolePlaceholder), 3) })
	f.start(f.namespace)
	assert.Empty(t, f.Pools())
	assert.Zero(t, f.status().PodStates)

	f.target.Spec.Name = "webold"
	f.untilCondition(condition.NameConflict.Type, "NotOwned", "c3pp-webold: labelled for pool web")
	for _, pool := range []string{"web", "web-old", "webold", "web-older"} {
		require.NoError(t, f.Delete(t.Context(), pool))
	}
	left, err := kube.Client.AppsV1().Deployments(f.namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Len(t, left.Items, 3)
}

func TestAForgottenPoolLeavesNothingInMemory(t *testing.T) {
	f := newFixture(t)
	f.target.Spec.Backend = BackendCapacityBuffer
	tables := func() int {
		f.tablesMu.Lock()
		defer f.tablesMu.Unlock()
		return len(f.tables)
	}
	f.eventually(func(c *assert.CollectT) {
		f.status()
		assert.Equal(c, 1, tables())
	})
	f.Forget("web")
	assert.Zero(t, tables())
	assert.Nil(t, f.historyOf("web"))
}
