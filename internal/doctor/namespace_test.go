package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/advice"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func TestAMissingNamespace(t *testing.T) {
	newWard(t).pool("namespace: absent").finds("error namespace … kubectl create namespace absent")
}

func TestAPullSecretThatIsMissingOrOfTheWrongType(t *testing.T) {
	w := newWard(t)
	w.pool("imagePullSecrets: [registry]").finds("error pull-secret … registry does not exist in namespace $NS")
	w.add("Secret", "registry", "stringData: {password: a}")
	w.finds("error pull-secret … of type Opaque")
}

func TestAWorkloadsPullSecretInAnotherNamespace(t *testing.T) {
	w := newWard(t)
	w.addWorkload("Deployment", "shop", "imagePullSecrets: [{name: registry}], "+requesting("cpu: 1"))
	w.pool("namespace: " + control.Namespace(t) + ", workload: {kind: Deployment, namespace: $NS, name: shop}, images: []").
		finds("error pull-secret … set the pool's namespace to $NS")
}

func TestPodsThatAdmissionWouldRefuse(t *testing.T) {
	w := newWard(t, labelled("team", "shop"))
	w.pool("serviceAccountName: absent").finds(`error admission … a placeholder … serviceaccount "absent" not found`)

	w.add("LimitRange", "sizes", "spec: {limits: [{type: Container, min: {cpu: 10m}, max: {cpu: 2}}]}")
	w.pool("hardwareProfile: {cpu: 3}").finds("error admission … maximum cpu usage per Container is 2")
	w.pool("images: [shop], nodeSelector: {team: shop}").finds("error admission … an image-cache pod … minimum cpu usage … imageCache.resources")

	pods, err := control.Client.CoreV1().Pods(w.namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, pods.Items, "trying a pod creates none")
}

// awaitUsage waits until the quota controller has counted this many pods.
func (w *ward) awaitUsage(quota string, pods int64) {
	testcluster.Eventually(w.t, func(c *assert.CollectT) {
		found, err := control.Client.CoreV1().ResourceQuotas(w.namespace).Get(w.t.Context(), quota, metav1.GetOptions{})
		require.NoError(c, err)
		require.Contains(c, found.Status.Used, corev1.ResourcePods)
		assert.Equal(c, pods, found.Status.Used.Pods().Value())
	})
}

func TestAQuotaThatIsTooSmall(t *testing.T) {
	w := newWard(t)
	w.add("ResourceQuota", "team", "spec: {hard: {requests.cpu: 5, pods: 20}}")
	w.awaitUsage("team", 0)
	w.add("Pod", "other", "spec: {"+requesting("cpu: 2")+"}")
	w.pool("windows: [{days: sun, nodeCount: 4}]").finds("error quota … $NS/team has requests.cpu for 3 of the pool's placeholders, and it needs 4")

	w.pool("nodeCount: 3").deploy(3)
	w.awaitUsage("team", 4)
	w.finds("warning quota … which the real pods need too")

	w.addWorkload("Deployment", "shop", requesting("cpu: 1"))
	w.pool(followShop + ", percentage: 10, maxNodeCount: 8").finds("warning quota … it may ask for 8 … maxNodeCount: 3")
}

func TestAQuotaThatRealPodsShare(t *testing.T) {
	w := newWard(t)
	w.add("ResourceQuota", "team", "spec: {hard: {pods: 20}, scopes: [NotTerminating]}")
	w.pool("nodeCount: 3").deploy(3)
	w.finds()
	const shared = "warning quota … which the real pods need too"
	w.pool("nodeCount: 3, podSelector: app=shop, podNamespaces: [$NS]").finds(shared)
	w.addWorkload("Deployment", "shop", requesting("cpu: 1"))
	w.pool("nodeCount: 3").finds(shared)
}

func TestAQuotaCountsOnlyWithinItsScope(t *testing.T) {
	w := newWard(t)
	scoped := func(operator string) string {
		return "spec: {hard: {pods: 1}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: " + operator + ", values: [forewarm-placeholder]}]}}"
	}
	w.add("ResourceQuota", "others", scoped("NotIn"))
	w.add("ResourceQuota", "best-effort", "spec: {hard: {pods: 1}, scopes: [BestEffort]}")
	w.pool("nodeCount: 2").finds()
	w.add("ResourceQuota", "placeholders", scoped("In"))
	w.finds("error quota … $NS/placeholders has pods for 1")
}

func TestAnotherWriterOfTheCount(t *testing.T) {
	w := newWard(t)
	w.pool("").deploy(0)
	patch := func(manager, body string) {
		_, err := control.Client.AppsV1().Deployments(w.namespace).Patch(t.Context(), "c3pp-p", types.MergePatchType, []byte(body), metav1.PatchOptions{FieldManager: manager})
		require.NoError(t, err)
	}
	patch("downscaler", `{"spec": {"replicas": 1}}`)
	w.finds(`warning other-writer … "downscaler" has set the replicas of Deployment $NS/c3pp-p`)

	patch(ownManager, `{"spec": {"replicas": 0}, "metadata": {"annotations": {"argocd.argoproj.io/tracking-id": "app"}}}`)
	w.finds("warning other-writer … Argo CD also manages")

	w.add("HorizontalPodAutoscaler", "unrelated", "spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}}")
	w.add("HorizontalPodAutoscaler", "rival", "spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: c3pp-p}}")
	w.finds("error other-writer … HorizontalPodAutoscaler $NS/rival", "warning other-writer")
}

func TestAnObjectOfTheSameName(t *testing.T) {
	t.Run("a stranger's", func(t *testing.T) {
		w := newWard(t)
		w.addWorkload("Deployment", "c3pp-p", requesting(""))
		w.pool("").finds("error name-conflict … is not Forewarm's")
	})
	t.Run("another instance's", func(t *testing.T) {
		w := newWard(t)
		w.pool("").deploy(0)
		w.options.Instance = "blue"
		w.finds("error name-conflict … --instance forewarm")
	})
	t.Run("that of a daemon in another namespace", func(t *testing.T) {
		w := newWard(t)
		own := w.pool("").options.Namespace
		w.options.Namespace = "production"
		w.deploy(0)
		w.options.Namespace = own
		w.finds(`error name-conflict … namespace "production" … forewarm.io/home`)
	})
}

func TestAMissingCapacityBufferCRD(t *testing.T) {
	w := newWard(t)
	w.pool("backend: capacityBuffer").finds(
		"error capacity-buffer … " + advice.For("", "BackendUnavailable", "NotInstalled").Fix + " [BackendUnavailable]")
	w.addCRD("capacitybuffers", "CapacityBuffer", bufferGroup, "v1beta1")
	w.deploy(1)
	w.finds()
}
