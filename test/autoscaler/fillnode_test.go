//go:build autoscaler

package autoscaler

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// runAgent puts a DaemonSet's pod of this size on each of the scene's nodes.
func runAgent(t *testing.T, s *scene.Scene, cpu string) {
	pod := s.Pod("agent", cpu)
	_, err := cluster.Client.AppsV1().DaemonSets(s.Namespace).Create(t.Context(), &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "agent"},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

func TestFillNodeBuysOneNodeForEachPlaceholderFromZeroAndThroughARestart(t *testing.T) {
	t.Parallel()
	const pool = "pools: [{name: ci, hardwareProfile: {fillNode: true}, nodeSelector: {test: $NS}, nodeCount: %d}]"
	s := scene.New(t, cluster, fmt.Sprintf(pool, 5))
	fleet := nodePool(s, testcluster.NodePool{ConsolidateAfter: "0s", ConsolidationPolicy: "WhenEmpty"})
	runAgent(t, s, "400m")
	counts := s.WatchCounts("ci")
	daemon := s.Start()
	daemon.WaitForWarm("ci", 5)
	waitForNodes(t, fleet, 5)
	s.WaitForRunning("agent", 5)
	size := s.WaitForCount("ci", 5).Spec.Template.Spec.Containers[0].Resources.Requests
	assert.Equal(t, "3500m", size.Cpu().String())
	assert.Equal(t, 5, fleet.Bought())

	s.Write(fmt.Sprintf(pool, 0))
	waitForNodes(t, fleet, 0)
	require.NoError(t, daemon.Stop(t.Context()))
	s.Write(fmt.Sprintf(pool, 3))
	s.Start().WaitForWarm("ci", 3)
	waitForNodes(t, fleet, 3)
	assert.Equal(t, 8, fleet.Bought())
	assert.Equal(t, []int{1, 5, 0, 3}, counts.Seen(), "only the first start measures a node")
}

func TestFillNodeTakesEveryGPU(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pools: [{name: ml, hardwareProfile: {fillNode: true, computeKind: gpu}, nodeSelector: {test: $NS}, nodeCount: 2}]")
	fleet := nodePool(s, testcluster.NodePool{InstanceTypes: []string{gpuNode}})
	s.Start().WaitForWarm("ml", 2)
	size := s.WaitForCount("ml", 2).Spec.Template.Spec.Containers[0].Resources.Requests
	assert.Equal(t, "2", size.Name("nvidia.com/gpu", resource.DecimalSI).String())
	assert.Equal(t, 2, fleet.Bought())
}

func TestTimeToWarmLeavesOutAWaitAtTheNodePoolsLimit(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pools: [{name: ci, hardwareProfile: {cpu: 3.5}, nodeSelector: {test: $NS}, nodeCount: 2}]")
	fleet := nodePool(s, testcluster.NodePool{Limits: map[string]string{"cpu": "4"}})
	daemon := s.Start()
	daemon.WaitForWarm("ci", 1)
	testcluster.Eventually(t, func(c *assert.CollectT) {
		refusals, err := cluster.Client.CoreV1().Events(s.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "source=karpenter,reason=FailedScheduling"})
		require.NoError(c, err)
		assert.NotEmpty(c, refusals.Items)
	})
	_, err := dynamic.NewForConfigOrDie(cluster.Config).Resource(testcluster.NodePools).Patch(t.Context(), fleet.Name,
		types.MergePatchType, []byte(`{"spec":{"limits":null}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	daemon.WaitForWarm("ci", 2)
	if measured := daemon.Status(t, "ci").TimeToWarm; measured != nil { // the scheduler may give the first node to the refused placeholder
		assert.Equal(t, 1, measured.Samples, "the second node waited for the limit")
	}
}
