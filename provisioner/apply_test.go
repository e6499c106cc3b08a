package provisioner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/condition"
)

func TestCountChangesAreOnePatchAndOneEventEach(t *testing.T) {
	f := newFixture(t)
	f.addNode("")
	f.target.Count, f.target.Reason = 2, "window office is open"
	f.warm(0)
	assert.Equal(t, []string{"POST deployments"}, f.transport.take())
	template := f.deployment(t).Spec.Template

	for _, count := range []int{4, 0} {
		f.target.Count, f.target.Reason = count, ""
		f.warm(0)
		assert.Equal(t, []string{"PATCH deployments/c3pp-web"}, f.transport.accepted())
		n, exists := f.Count("web")
		assert.Equal(t, count, n)
		assert.True(t, exists)
	}
	assert.Equal(t, template, f.deployment(t).Spec.Template)
	assert.Equal(t, []string{
		"Normal Scaled Scaled from 0 to 2: window office is open", "Normal Scaled Scaled from 2 to 4", "Normal Scaled Scaled from 4 to 0",
	}, f.takeEvents())
}

func TestScaleWritesOnlyTheCountOfWhatExists(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.Scale(t.Context(), "web", 3, ""))
	assert.Empty(t, f.transport.take())
	f.target.Spec.Cache.Images = []string{f.image("shop")}
	f.apply()
	template := f.deployment(t).Spec.Template

	f.start(f.namespace)
	f.eventually(func(c *assert.CollectT) {
		require.NoError(c, f.Scale(t.Context(), "web", 3, "a hold"))
		assert.EqualValues(c, 3, *f.deployment(c).Spec.Replicas)
	})
	require.NoError(t, f.Scale(t.Context(), "web", 3, "a hold"))
	require.ErrorContains(t, f.Scale(t.Context(), "web", -1, ""), "-1 is out of range")
	assert.Equal(t, []string{"PATCH deployments/c3pp-web"}, f.transport.accepted())
	assert.Equal(t, []string{"Normal Scaled Scaled from 1 to 3: a hold"}, f.takeEvents())
	assert.Equal(t, template, f.deployment(t).Spec.Template)
}

func TestARestartWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.addNode("a")
	spec := &f.target.Spec
	spec.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("0.5"), corev1.ResourceMemory: resource.MustParse("1024Mi")}
	spec.Zones, spec.OnePerNode, spec.ServiceAccountName, spec.SchedulerName = []string{"a"}, true, "default", "default-scheduler"
	spec.Tolerations = []corev1.Toleration{{Key: "dedicated"}}
	spec.PodLabels, spec.PodAnnotations = map[string]string{"team": "shop"}, map[string]string{"note": ""}
	spec.Cache.Images, spec.Cache.OnPlaceholders = []string{f.image("shop"), "latest"}, true
	f.warm(1)

	f.start(f.namespace)
	f.assertQuiet()
	assert.Empty(t, f.takeEvents())
}

func TestNothingIsWrittenTwiceWhileTheWatchIsBehind(t *testing.T) {
	f := newFixture(t)
	f.transport.held.Lock()
	defer f.transport.held.Unlock()
	f.apply()
	assert.Equal(t, []string{"POST deployments"}, f.transport.take())
	f.assertQuiet()
	assert.Equal(t, []string{"web"}, f.Pools())
}

func TestNothingIsDeletedTwiceWhileTheWatchIsBehind(t *testing.T) {
	f := newFixture(t)
	f.settleAtZero()
	f.transport.held.Lock()
	defer f.transport.held.Unlock()
	require.NoError(t, f.Delete(t.Context(), "web"))
	require.NoError(t, f.Delete(t.Context(), "web"))
	assert.Equal(t, []string{"DELETE deployments/c3pp-web"}, f.transport.take())
	assert.Empty(t, f.Pools())
}

func TestAStaleWriterCannotOverwriteANewerCount(t *testing.T) {
	f := newFixture(t)
	f.apply()
	f.transport.held.Lock()
	defer f.transport.held.Unlock()
	f.editDeployment(`{"spec":{"replicas":7}}`)
	f.target.Count = 0
	f.apply()
	assert.EqualValues(t, 7, *f.deployment(t).Spec.Replicas)
}

func TestEditsAreRepaired(t *testing.T) {
	for name, test := range map[string]struct{ patch, write string }{
		"a count":            {`{"spec":{"replicas":7}}`, "PATCH"},
		"an image":           {`{"spec":{"template":{"spec":{"containers":[{"name":"pause","image":"other"}]}}}}`, "PUT"},
		"an added container": {`{"spec":{"template":{"spec":{"containers":[{"name":"extra","image":"other"}]}}}}`, "PUT"},
		"an added field":     {`{"spec":{"template":{"spec":{"hostNetwork":true}}}}`, "PUT"},
		"a paused rollout":   {`{"spec":{"paused":true,"replicas":3}}`, "PUT"},
		"the pool's label":   {`{"metadata":{"labels":{"forewarm.io/pool":null}}}`, "PUT"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.target.Count = 0
			f.apply()
			f.editDeployment(`{"metadata":{"labels":{"team":"shop"},"annotations":{"note":"mine"}}}`)
			before := f.deployment(t)
			f.transport.take()

			f.editDeployment(test.patch)
			f.until(func(c *assert.CollectT, _ Status) {
				after := f.deployment(c)
				assert.Equal(c, before.Spec, after.Spec)
				assert.Equal(c, before.Labels, after.Labels)
				assert.Equal(c, "mine", after.Annotations["note"])
			})
			assert.Equal(t, []string{test.write + " deployments/c3pp-web"}, f.transport.accepted())
		})
	}
}

func TestADeletedDeploymentComesBack(t *testing.T) {
	f := newFixture(t)
	f.apply()
	first := f.deployment(t).UID
	require.NoError(t, kube.Client.AppsV1().Deployments(f.namespace).Delete(t.Context(), "c3pp-web", metav1.DeleteOptions{}))
	f.until(func(c *assert.CollectT, _ Status) { assert.NotEqual(c, first, f.deployment(c).UID) })
	assert.Equal(t, []string{"POST deployments", "POST deployments"}, f.transport.take())
}

func TestARolloutRestartIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	f.apply()
	f.editDeployment(`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"now"}}}}}`)
	f.start(f.namespace)
	f.assertQuiet()
}

func TestAForeignObjectIsReportedAndLeftAlone(t *testing.T) {
	f := newFixture(t)
	deployments := kube.Client.AppsV1().Deployments(f.namespace)
	_, err := deployments.Create(t.Context(), Render(Owner{Instance: "other"}, f.target.Spec, 0).Deployment, metav1.CreateOptions{})
	require.NoError(t, err)
	f.eventually(func(c *assert.CollectT) { // without Apply, as on a follower
		assertCondition(c, f.status(), condition.NameConflict.Type, "NotOwned", "Deployment "+f.namespace+"/c3pp-web")
	})
	f.apply()
	require.NoError(t, f.Delete(t.Context(), "web"))
	assert.Empty(t, f.transport.take())
	assert.Empty(t, f.Pools())

	f.addNode("")
	require.NoError(t, deployments.Delete(t.Context(), "c3pp-web", metav1.DeleteOptions{}))
	f.warm(0)
}

func TestAPoolMovesNamespace(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, kube)
	f.start()
	f.addNode("")
	f.target.Spec.Cache.Images = []string{f.image("shop")}
	f.warm(1)

	f.target.Spec.Namespace, f.target.Count = "mistyped", 2
	f.eventually(func(c *assert.CollectT) {
		assert.ErrorContains(c, f.Apply(t.Context(), f.target, f.now()), `create Deployment mistyped/c3pp-web: namespaces "mistyped" not found`)
		assert.Len(c, f.pods(c, RolePlaceholder), 2, "the old Deployment stays and follows the count")
	})
	assert.Len(t, f.pods(t, RoleImageCache), 1)

	f.target.Spec.Namespace = kube.Namespace(t)
	f.warm(1)
	f.eventually(func(c *assert.CollectT) {
		assert.Empty(c, f.pods(c, RolePlaceholder))
		assert.Empty(c, f.pods(c, RoleImageCache))
	})
}

func TestDeletingTheOwnerRemovesThePool(t *testing.T) {
	f := newFixture(t)
	f.addNode("")
	f.target.Spec.Cache.Images = []string{f.image("shop")}
	f.warm(1) // the shared priority classes are made without the owner

	roles := kube.Client.RbacV1().ClusterRoles()
	role := create(t, roles, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}})
	f.owner.Reference = &metav1.OwnerReference{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: role.Name, UID: role.UID}
	f.start(f.namespace)
	var writes []string
	f.until(func(c *assert.CollectT, _ Status) {
		writes = append(writes, f.transport.accepted()...)
		assert.ElementsMatch(c, []string{"PUT deployments/c3pp-web", "PUT daemonsets/c3pp-web-images"}, writes)
	})

	require.NoError(t, roles.Delete(t.Context(), role.Name, metav1.DeleteOptions{}))
	f.eventually(func(c *assert.CollectT) {
		assert.Empty(c, f.Pools())
		assert.Empty(c, f.pods(c, RolePlaceholder))
		assert.Empty(c, f.pods(c, RoleImageCache))
	})
}

func TestARefusedShapeDoesNotFreezeTheCount(t *testing.T) {
	f := newFixture(t)
	f.apply()
	f.target.Spec.PodLabels, f.target.Count = map[string]string{"not a key": "x"}, 0
	f.eventually(func(c *assert.CollectT) {
		assert.ErrorContains(c, f.Apply(t.Context(), f.target, f.now()), "update Deployment "+f.namespace+"/c3pp-web")
		assert.Zero(c, *f.deployment(c).Spec.Replicas)
	})
}

func TestBadTargetsAreRefused(t *testing.T) {
	f := newFixture(t)
	for message, spoil := range map[string]func(*Target){
		"needs a name":         func(t *Target) { t.Spec.Name = "" },
		"lower-case letters":   func(t *Target) { t.Spec.Name = "web-old" },
		"-1 is out of range":   func(t *Target) { t.Count = -1 },
		`"pods" is not one`:    func(t *Target) { t.Spec.Backend = "pods" },
		"holds /forewarm-idle": func(t *Target) { t.Spec.Cache = ImageCache{Images: []string{"shop"}} },
	} {
		target := f.target
		spoil(&target)
		assert.ErrorContains(t, f.Apply(t.Context(), target, f.now()), message)
	}
	assert.Empty(t, f.transport.take())
}
