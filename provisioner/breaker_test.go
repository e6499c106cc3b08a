package provisioner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func TestTheAutomaticBreakerClosesAfterAWhileWithNoNodes(t *testing.T) {
	f := newFixture(t)
	cluster.SetImage(f.image("bad"), testcluster.Image{Failure: "not found"})
	f.target.Spec.DisablePlaceholders = true
	cache := &f.target.Spec.Cache
	cache.Images, cache.AutoBreakerPercent = []string{f.image("bad")}, 50
	f.skew = time.Hour
	for range 2 { // the second node starts the wait afresh
		node := f.addNode("")
		f.until(func(c *assert.CollectT, s Status) {
			assert.Equal(c, []int{1, 1, 0, 1, 0}, cacheFigures(s))
			assert.Len(c, f.events.Events, 1, "the opening is stored")
		})
		f.skew += 9 * time.Minute
		require.NoError(t, cluster.RemoveNode(t.Context(), node))
		status := f.until(func(c *assert.CollectT, s Status) { assert.NotZero(c, s.RecheckAt) })
		assert.WithinDuration(t, f.now().Add(10*time.Minute), status.RecheckAt, testcluster.Patience)
		f.skew += 7 * time.Minute
		f.apply()
		require.True(t, f.status().Breaker.Open)
	}

	f.skew += 3 * time.Minute
	f.until(func(c *assert.CollectT, s Status) {
		assert.False(c, s.Breaker.Open)
		live := f.scopeOf(f.namespace).find("web", f.target.Spec.cacheID())
		assert.True(c, live.templateSeen && !live.breakerOpen)
	})
	events := f.takeEvents()
	require.Len(t, events, 2)
	assert.Contains(t, events[1], "CircuitBreakerClosed")

	f.skew = 0
	f.addNode("")
	f.eventually(func(c *assert.CollectT) { assert.Equal(c, []int{1, 0, 1, 0, 0}, cacheFigures(f.status())) })
}
