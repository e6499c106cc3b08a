package faults

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/dynamic"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/daemon"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// The daemon runs in this process, because a test may not step the machine's own clock.
func TestAClockSteppedBothWaysIsFollowedAndLosesNothing(t *testing.T) {
	const office = `
pools:
  - {name: web, hardwareProfile: {cpu: 1}, nodeCount: 1, windows: [{days: mon-fri, start: "08:00", end: "18:00", nodeCount: 5}]}
`
	cluster := testcluster.New(t, testcluster.Options{NoControllers: true, NoScheduler: true})
	s := scene.New(t, cluster, office+"  - {name: other, hardwareProfile: {cpu: 1}, nodeCount: 2}")
	file, err := config.Load(s.Config)
	require.NoError(t, err)
	var offset atomic.Int64
	monday := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	stepTo := func(hour int) { offset.Store(int64(time.Until(monday.Add(time.Duration(hour) * time.Hour)))) }
	stepTo(6)

	replica := daemon.New(daemon.Options{
		Config: file, ConfigPath: s.Config, Client: cluster.Client, Dynamic: dynamic.NewForConfigOrDie(cluster.Config),
		Instance: s.Namespace, Namespace: s.Namespace, Identity: "test", Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
		Now: func() time.Time { return time.Now().Add(time.Duration(offset.Load())) },
	})
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- replica.Run(ctx) }()
	defer func() {
		stop()
		assert.NoError(t, <-stopped)
	}()
	web, other := s.WatchCounts("web"), s.WatchCounts("other")
	s.WaitForCounts(web, 1)

	require.NoError(t, replica.Store.Update(ctx, "web", func(record *store.Record) error {
		record.Holds = []store.Hold{{ID: "early", NodeCount: 3, ExpiresAt: monday.Add(7 * time.Hour)}}
		return nil
	}))
	s.WaitForCounts(web, 1, 3)
	s.Write(office)
	testcluster.Eventually(t, func(c *assert.CollectT) {
		conditions := replica.Board.Pool("other").Status.Conditions
		require.Len(c, conditions, 1)
		assert.Equal(c, condition.Removed.Type, conditions[0].Type)
	})

	stepTo(12)
	s.WaitForCounts(web, 1, 3, 5)
	stepTo(24 * 6)
	s.WaitForCounts(web, 1, 3, 5, 1)
	stepTo(6)
	s.WaitForCounts(web, 1, 3, 5, 1, 3)
	assert.Equal(t, []int{2}, other.Seen(), "pruneAfter is elapsed time")
}
