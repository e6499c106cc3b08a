//go:build autoscaler

package autoscaler

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestAnAutomaticLeadTimeFollowsTheBootTimeAndOutlivesARestart(t *testing.T) {
	t.Parallel()
	const pool = "$AUTH\npools: [{name: ci, hardwareProfile: {cpu: 3.5}, nodeSelector: {test: $NS}, leadTime: auto, %s}]"
	s := scene.New(t, cluster, fmt.Sprintf(pool, "nodeCount: 3"))
	fleet := nodePool(s, testcluster.NodePool{})
	daemon := s.Start()
	waitForLead := func(seconds float64) {
		daemon.WaitFor("ci", func(c *assert.CollectT, status api.Status) { assert.Equal(c, seconds, status.LeadTimeSeconds) })
	}
	waitForLead(60)

	require.NoError(t, fleet.SetBootTime(t.Context(), 61*time.Second))
	s.Write(fmt.Sprintf(pool, "nodeCount: 4"))
	waitForLead(120)

	// With the placeholders go the measurements, so only the record can tell the next daemon.
	s.Write(fmt.Sprintf(pool, "nodeCount: 0"))
	waitForSpares(daemon, 0)
	testcluster.Eventually(t, func(c *assert.CollectT) {
		records, err := cluster.Client.CoreV1().ConfigMaps(s.Namespace).List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		assert.Contains(c, records.String(), `"seconds":120`)
	})
	require.NoError(t, daemon.Stop(t.Context()))
	opens := time.Now().Add(2 * time.Minute)
	s.Write(fmt.Sprintf(pool, fmt.Sprintf("windows: [{from: %s, until: %s, nodeCount: 1}]",
		opens.Format(time.RFC3339), opens.Add(time.Hour).Format(time.RFC3339))))
	daemon = s.Start()

	status := daemon.Status(t, "ci")
	assert.Equal(t, 120.0, status.LeadTimeSeconds)
	assert.Equal(t, 1, status.Decision.Count, "a window two minutes ahead is being warmed")
}
