package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestAPoolFollowsAWorkloadInAnotherNamespace(t *testing.T) {
	t.Parallel()
	elsewhere := cluster.Namespace(t)
	config := func(fields string) string {
		return "pools: [{name: shop, workload: {kind: Deployment, namespace: " + elsewhere + ", name: shop}, percentage: 20, " + fields + "}]"
	}
	s := scene.New(t, cluster, config(""))
	daemon := s.Start()
	daemon.WaitForCondition("shop", "WorkloadMissing", "does not exist")

	pod, workloads := s.Pod("shop", "1500m"), cluster.Client.AppsV1().Deployments(elsewhere)
	_, err := workloads.Create(t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "shop"},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(5)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Paused: true,
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	placeholder := s.WaitForCount("shop", 1).Spec.Template
	assert.Equal(t, "1500m", placeholder.Spec.Containers[0].Resources.Requests.Cpu().String())
	assert.Equal(t, map[string]string{"test": s.Namespace, "kubernetes.io/os": "linux"}, placeholder.Spec.NodeSelector)
	assert.NotContains(t, placeholder.Labels, "app", "a placeholder must not join the workload's Service")

	rollout := `{"spec":{"replicas":20,"template":{"spec":{"containers":[{"name":"shop","image":"registry.example.org/shop:2","resources":{"requests":{"cpu":"2"}}}]}}}}`
	_, err = workloads.Patch(t.Context(), "shop", types.StrategicMergePatchType, []byte(rollout), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.Equal(t, "2", s.WaitForCount("shop", 4).Spec.Template.Spec.Containers[0].Resources.Requests.Cpu().String())
	testcluster.Eventually(t, func(c *assert.CollectT) {
		cache, err := cluster.Client.AppsV1().DaemonSets(s.Namespace).Get(t.Context(), "c3pp-shop-images", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Equal(c, "registry.example.org/shop:2", cache.Spec.Template.Spec.Containers[0].Image)
	})

	// The last shape outlives both the workload and the daemon, and limits are worked out from it.
	require.NoError(t, workloads.Delete(t.Context(), "shop", metav1.DeleteOptions{}))
	daemon.WaitForCondition("shop", "WorkloadMissing", "does not exist")
	require.NoError(t, daemon.Stop(t.Context()))
	s.Write(config("nodeCount: 9, limits: {cpu: 13}"))
	s.Start().WaitForCondition("shop", "WorkloadMissing", "does not exist")
	assert.Equal(t, "2", s.WaitForCount("shop", 6).Spec.Template.Spec.Containers[0].Resources.Requests.Cpu().String())
}
