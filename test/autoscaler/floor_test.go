//go:build autoscaler

package autoscaler

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

const floorPool = "$AUTH\npools: [{name: ci, hardwareProfile: {cpu: 3.5}, nodeSelector: {test: $NS}, podSelector: app=job, podNamespaces: [$NS], "

// keepOneOnEachNode ends the other pods, and returns how many are left.
func keepOneOnEachNode(s *scene.Scene, pods []corev1.Pod) int {
	kept := map[string]bool{}
	for _, pod := range pods {
		if kept[pod.Spec.NodeName] {
			require.NoError(s.T, s.Cluster.Client.CoreV1().Pods(s.Namespace).Delete(s.T.Context(), pod.Name, metav1.DeleteOptions{}))
		}
		kept[pod.Spec.NodeName] = true
	}
	return len(kept)
}

// waitForSpares waits until a pool asks for that many placeholders, and has them.
func waitForSpares(daemon *scene.Replica, count int) {
	daemon.T.Helper()
	daemon.WaitFor("ci", func(c *assert.CollectT, status api.Status) {
		assert.Equal(c, [2]int{count, count}, [2]int{status.Decision.Count, status.Warm}, status.Decision.Reason)
	})
}

// patientKarpenter starts a cluster whose Karpenter buys only after a quiet spell. The default one also buys every ten
// seconds while pods keep coming, whatever is pending at that instant, which makes an exact count a matter of luck.
func patientKarpenter(t *testing.T) *testcluster.Cluster {
	return testcluster.New(t, testcluster.Options{Karpenter: &testcluster.Karpenter{
		Args: []string{"--batch-idle-duration=3s", "--batch-max-duration=5m"},
	}})
}

// assertBought is exact for a Deployment, whose displaced placeholder restarts Karpenter's wait for more pods. Nothing
// does that for a buffer, so Karpenter may look between a pod's arrival and the lower count.
func assertBought(t *testing.T, fleet *testcluster.Fleet, backend string, want int) {
	t.Helper()
	if t.Logf("bought %d nodes for %d", fleet.Bought(), want); backend == "deployment" {
		assert.Equal(t, want, fleet.Bought())
	}
}

func assertOnFirstNodes(t *testing.T, fleet *testcluster.Fleet, count int, pods []corev1.Pod) {
	t.Helper()
	var first []string
	for _, claim := range fleet.Claims()[:count] {
		first = append(first, claim.Node)
	}
	for _, pod := range pods {
		assert.Contains(t, first, pod.Spec.NodeName)
	}
}

func TestAFloorBuysNoNodeWhenSmallPodsComeAndGo(t *testing.T) {
	cluster := patientKarpenter(t)
	for _, backend := range []string{"deployment", "capacityBuffer"} {
		t.Run(backend, func(t *testing.T) {
			s := scene.New(t, cluster, floorPool+"floor: 12, backend: "+backend+"}]")
			fleet := nodePool(s, testcluster.NodePool{})
			daemon := s.Start()
			waitForSpares(daemon, 12)

			s.CreatePods(18, s.Pod("job", "1.16"))
			running := s.WaitForRunning("job", 18)
			busy := keepOneOnEachNode(s, running)
			s.WaitForRunning("job", busy)
			waitForSpares(daemon, 12-busy)

			s.DeletePods("job")
			waitForSpares(daemon, 12)
			assertBought(t, fleet, backend, 12)
		})
	}
}

func TestAHeldFloorCountsTheNodesThatSmallPodsAreSpreadOver(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, floorPool+"}]")
	fleet := nodePool(s, testcluster.NodePool{})
	spread := s.Pod("job", "1.16")
	spread.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	s.CreatePods(6, spread)
	s.WaitForRunning("job", 6)
	daemon := s.Start()

	daemon.Must(t, "PUT", "/api/v1/pools/ci/holds/batch", `{"floor": 6, "ttl": "1h"}`)
	daemon.WaitFor("ci", func(c *assert.CollectT, status api.Status) {
		assert.Equal(c, `Hold "batch" asks for 6, less 6 in use.`, status.Decision.Reason)
	})

	// The same pods do not meet a second hold as well.
	daemon.Must(t, "PUT", "/api/v1/pools/ci/holds/more", `{"floor": 2, "ttl": "1h", "podSelector": "app"}`)
	waitForSpares(daemon, 2)
	assert.Equal(t, 8, fleet.Bought())
}
