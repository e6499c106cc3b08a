//go:build autoscaler

package autoscaler

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestPodsStartOnWarmNodesAndThePoolRefillsThenEmpties(t *testing.T) {
	t.Parallel()
	const pool = "$AUTH\npools: [{name: ci, hardwareProfile: {cpu: 3.5}, nodeSelector: {test: $NS}}]"
	s := scene.New(t, cluster, pool)
	fleet := nodePool(s, testcluster.NodePool{ConsolidateAfter: "0s", ConsolidationPolicy: "WhenEmpty"})
	pods := watchPods(s)
	daemon := s.Start()
	daemon.Must(t, "PUT", "/api/v1/pools/ci/holds/spare", `{"nodeCount": 3, "ttl": "1h"}`)
	daemon.WaitForWarm("ci", 3)
	warm := waitForNodes(t, fleet, 3)

	s.CreatePods(2, s.Pod("job", "3.5"))
	for _, pod := range s.WaitForRunning("job", 2) {
		assert.Contains(t, warm, pod.Spec.NodeName)
	}
	waitForNodes(t, fleet, 5)
	daemon.WaitForWarm("ci", 3)
	t.Logf("the pods waited %v", pods.waits("job"))

	daemon.Must(t, "DELETE", "/api/v1/pools/ci/holds/spare", "")
	waitForNodes(t, fleet, 2)
	assert.Equal(t, 5, fleet.Bought())
	assert.Zero(t, pods.evicted("job"))
}

func TestKarpenterBuysTheNodesOfACapacityBuffer(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pools: [{name: ci, backend: capacityBuffer, hardwareProfile: {cpu: 3.5}, nodeSelector: {test: $NS}, nodeCount: 3}]")
	fleet := nodePool(s, testcluster.NodePool{})
	daemon := s.Start()
	warm := waitForNodes(t, fleet, 3)
	daemon.WaitForWarm("ci", 3)

	s.CreatePods(2, s.Pod("job", "3.5"))
	for _, pod := range s.WaitForRunning("job", 2) {
		assert.Contains(t, warm, pod.Spec.NodeName)
	}
	waitForNodes(t, fleet, 5)
	assert.Equal(t, 5, fleet.Bought())
}
