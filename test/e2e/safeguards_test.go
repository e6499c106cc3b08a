package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestAPoolWithNoKnownShapeFallsButDoesNotRise(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "$AUTH\npools:\n"+smallPool("web", 5))
	daemon := s.Start()
	counts := s.WatchCounts("web")
	s.WaitForCounts(counts, 5)

	daemon.Must(t, http.MethodPatch, "/api/v1/pools/web", `{"workload": {"kind": "Deployment", "name": "mistyped"}, "nodeCount": 9}`)
	daemon.WaitForCondition("web", "WorkloadMissing", "does not exist")
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/web", `{"maxNodeCount": 2}`)
	s.WaitForCounts(counts, 5, 2)
	daemon.Must(t, http.MethodPost, "/api/v1/pools/web/suspend", "")
	s.WaitForCounts(counts, 5, 2, 0)
}

func TestCapsOutliveAnEditThatInvalidatesTheOtherOverrides(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "$AUTH\ncomputeKinds: {arm: {}}\npools:\n"+smallPool("web", 3))
	daemon := s.Start()
	const arm = `"hardwareProfile": {"cpu": 1, "computeKind": "arm"}, "nodeSelector": {"test": "none"}`
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/web", `{`+arm+`, "suspended": true}`)
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/made", `{`+arm+`, "nodeCount": 4}`)
	s.WaitForCount("made", 4)

	s.Write("$AUTH\npools:\n" + smallPool("web", 3))
	daemon.WaitForCondition("web", "OverrideIgnored", "arm")
	assert.Zero(t, daemon.Status(t, "web").DesiredPods)
	daemon.WaitForCondition("made", "Invalid", "arm")
	assert.Equal(t, 4, daemon.Status(t, "made").DesiredPods)
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/made", `{"maxNodeCount": "3"}`)
	s.WaitForCount("made", 3)
	daemon.Must(t, http.MethodPost, "/api/v1/pools/made/suspend", "")
	s.WaitForCount("made", 0)
}

func TestAPoolThatMovedIntoTheFileGoesWhenItLeavesTheFile(t *testing.T) {
	t.Parallel()
	const without = "$AUTH\npruneAfter: 1s\npools: []"
	s := scene.New(t, cluster, without)
	daemon := s.Start()
	counts := s.WatchCounts("web")
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/web", `{"hardwareProfile": {"cpu": 1}, "nodeSelector": {"test": "none"}, "nodeCount": 6}`)
	s.WaitForCounts(counts, 6)

	s.Write("$AUTH\npruneAfter: 1s\npools:\n" + smallPool("web", 1))
	s.WaitForCounts(counts, 6, 1)
	daemon.WaitFor("web", func(c *assert.CollectT, status api.Status) {
		for _, condition := range status.Conditions {
			require.NotEqual(c, "OverrideIgnored", condition.Type)
		}
	})
	s.Write(without)
	s.WaitForCounts(counts, 6, 1, -1)
}
