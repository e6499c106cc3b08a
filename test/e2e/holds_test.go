package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestNoAcknowledgedHoldIsLostOrDoubledWhenTheLeaderIsKilled(t *testing.T) {
	t.Parallel()
	const holds = 200
	s := scene.New(t, cluster, "$AUTH\npools: [{name: web, hardwareProfile: {cpu: 1}, maxNodeCount: 1000}]")
	s.ForbidPods() // the count is what matters, and 200 pods cost CPU
	leader := s.Start()
	leader.WaitToLead()
	follower := s.Start()
	counts := s.WatchCounts("web")

	put := func(replica *scene.Replica, id string) bool {
		status, body, err := scene.Send(t.Context(), http.MethodPut, replica.URL+"/api/v1/pools/web/holds/"+id, `{"nodeCount": 1, "ttl": "1h"}`)
		assert.True(t, err != nil || status < 300 || status == http.StatusServiceUnavailable, body)
		return err == nil && status < 300
	}
	// Sent in one instant, all would be stored in a batch or two, before a kill could come between them.
	// So half go at once, and each answer lets one more go.
	turns := make(chan struct{}, 2*holds)
	for range holds / 2 {
		turns <- struct{}{}
	}
	acknowledged := make([]bool, holds)
	var senders sync.WaitGroup
	for i := range holds {
		if <-turns; i == holds*3/4 {
			leader.Kill()
		}
		senders.Go(func() {
			acknowledged[i] = put([]*scene.Replica{leader, follower}[i%2], fmt.Sprint("run-", i))
			turns <- struct{}{}
		})
	}
	senders.Wait()
	require.Subset(t, acknowledged, []bool{true, false}, "the kill came midway")

	follower.WaitToLead()
	idsOf := func(status api.Status) (ids []string) {
		for _, hold := range status.Holds {
			ids = append(ids, hold.ID)
		}
		return ids
	}
	inForce := idsOf(follower.Status(t, "web"))
	for i, acknowledged := range acknowledged {
		if acknowledged {
			assert.Contains(t, inForce, fmt.Sprint("run-", i))
		}
	}
	s.WaitForCount("web", len(inForce))

	// Some of those that got no answer were stored. Sending them again must not count them twice.
	for i, acknowledged := range acknowledged {
		if !acknowledged {
			require.True(t, put(follower, fmt.Sprint("run-", i)))
		}
	}
	inForce = idsOf(follower.Status(t, "web"))
	assert.Len(t, inForce, holds)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(inForce))), holds)
	s.WaitForCount("web", holds)
	assert.True(t, slices.IsSorted(counts.Seen()), "the count never dipped: %v", counts.Seen())
}
