package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestAFloorMeetsItsBatchAndBuysNoFurtherNode(t *testing.T) {
	for name, batch := range map[string]struct {
		pods int
		cpu  string
	}{
		"10 node-sized pods":  {10, "3.5"},
		"10 pods of 2.1 CPUs": {10, "2.1"},
		"20 pods of 1.5 CPUs": {20, "1.5"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene.New(t, cluster, `
pools:
  - {name: ci, hardwareProfile: {cpu: 3.5}, nodeSelector: {test: $NS}, floor: 10, podSelector: app=job, podNamespaces: [$NS]}`)
			group := cluster.NodeGroup(t, testcluster.NodeGroup{Node: testcluster.Node{CPU: "4", Labels: s.OwnNodes()}, Delay: time.Second, BatchWindow: time.Second})
			daemon := s.Start()
			daemon.WaitForWarm("ci", 10)
			warmNodes := group.Nodes()

			s.CreatePods(batch.pods, s.Pod("job", batch.cpu))
			for _, pod := range s.WaitForRunning("job", batch.pods) {
				assert.Contains(t, warmNodes, pod.Spec.NodeName)
			}
			s.WaitForCount("ci", 0)

			s.DeletePods("job")
			daemon.WaitForWarm("ci", 10)
			assert.Equal(t, 10, group.Launches())
		})
	}
}

func TestAHeldFloorThatDoesNotRefillStaysSpentThroughARestart(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "$AUTH\npools: [{name: ci, hardwareProfile: {cpu: 2}, nodeSelector: {test: $NS}, podNamespaces: [$NS], podSelector: app=other}]")
	daemon := s.Start()
	daemon.Must(t, "PUT", "/api/v1/pools/ci/holds/batch", `{"floor": 5, "ttl": "1h", "podSelector": "app=job", "refill": false}`)
	s.WaitForCount("ci", 5)

	s.CreatePods(6, s.Pod("job", "1"))
	s.WaitForCount("ci", 2)
	counts := s.WatchCounts("ci")
	s.DeletePods("job")
	require.NoError(t, daemon.Stop(t.Context()))

	daemon = s.Start()
	daemon.WaitFor("ci", func(c *assert.CollectT, status api.Status) {
		assert.Equal(c, `Hold "batch" asks for 5, less 3 in use.`, status.Decision.Reason)
	})
	daemon.Must(t, "DELETE", "/api/v1/pools/ci/holds/batch", "")
	s.WaitForCounts(counts, 2, 0)
}
