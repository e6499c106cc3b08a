package provisioner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestASliceOfEachNodeGivesWayAndComesBack(t *testing.T) {
	f := newFixture(t)
	f.addNode("a")
	f.addNode("b")
	f.target.Spec.Requests[corev1.ResourceCPU] = resource.MustParse("4")
	f.warm(0) // as a Deployment

	f.target.Spec.Backend, f.target.Count = backendPerNode, 5
	f.target.Spec.Cache.Images = []string{f.image("shop")}
	untilSlices := func(warm, inUse int) {
		t.Helper()
		f.until(func(c *assert.CollectT, s Status) {
			assert.Equal(c, []int{warm, warm}, []int{s.DesiredPods, s.Warm})
			assert.Equal(c, PodStates{Running: warm, Pending: inUse}, s.PodStates)
			assert.Len(c, f.pods(c, RolePlaceholder), warm+inUse)
			assert.Empty(c, s.Conditions)
			assert.Equal(c, s.DaemonSet.TotalPods, s.DaemonSet.ReadyPods)
		})
	}
	untilSlices(2, 0)
	assert.Len(t, f.owned("web"), 2, "the Deployment has gone")
	f.start(f.namespace)
	f.assertQuiet()
	count, _ := f.Count("web")
	assert.Equal(t, 1, count)

	workload := f.runWorkload(kube.Namespace(t), nil)
	untilSlices(1, 1)
	var held []int
	for _, n := range f.Cluster().Nodes.All() {
		if n.Takes(f.target.Spec.Placeholder()) {
			held = append(held, f.HeldOn(n, f.target.Spec, f.target.Spec.Placeholder()))
		}
	}
	assert.ElementsMatch(t, []int{0, 1}, held, "a placeholder that waits holds no room")
	f.eventually(func(c *assert.CollectT) { assert.Equal(c, corev1.PodRunning, f.reread(c, workload).Status.Phase) })
	require.NoError(t, kube.Client.CoreV1().Pods(workload.Namespace).Delete(t.Context(), workload.Name, metav1.DeleteOptions{}))
	f.addNode("c")
	untilSlices(3, 0)

	f.target.Count = 0
	untilSlices(0, 0)
	f.target.Count = 1
	untilSlices(3, 0)
	f.eventually(func(c *assert.CollectT) {
		require.NoError(c, f.Scale(t.Context(), "web", 0, "suspended"))
		assert.Empty(c, f.pods(c, RolePlaceholder))
	})
	assert.Len(t, f.pods(t, RoleImageCache), 3)
}
