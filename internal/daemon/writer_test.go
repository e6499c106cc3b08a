package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/forewarm/forewarm/internal/pass"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
)

// fakeCluster takes as long over a write as the test says. These tests run on synctest's fake clock.
type fakeCluster struct {
	countTakes  func(pool string) time.Duration
	upkeepTakes time.Duration
	refusal     error

	mu                       sync.Mutex
	attempts, inFlight, most int
	written                  map[string]time.Time
}

func takes(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (c *fakeCluster) count(ctx context.Context, pool string, _ pass.Writes) error {
	c.mu.Lock()
	c.attempts, c.inFlight, c.most = c.attempts+1, c.inFlight+1, max(c.most, c.inFlight+1)
	c.mu.Unlock()
	err := c.refusal
	if c.countTakes != nil {
		err = takes(ctx, c.countTakes(pool))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inFlight--; err == nil {
		c.written[pool] = time.Now()
	}
	return err
}

func (c *fakeCluster) upkeep(ctx context.Context, _ string, _ pass.Writes) error {
	return takes(ctx, c.upkeepTakes)
}

// after lets time pass, and then holds the cluster still for a look.
func (c *fakeCluster) after(d time.Duration, look func()) {
	time.Sleep(d)
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	look()
}

func withWriter(t *testing.T, cluster *fakeCluster, test func(*testing.T, *writer)) {
	synctest.Test(t, func(t *testing.T) {
		cluster.written = map[string]time.Time{}
		w := newWriter(cluster, func() bool { return true }, func(string) {})
		var running sync.WaitGroup
		running.Go(func() { w.run(t.Context(), nil) })
		t.Cleanup(running.Wait)
		test(t, w)
	})
}

func countOf(n int) pass.Writes { return pass.Writes{Target: &provisioner.Target{Count: n}} }

func TestAStalledAPIServerGetsFewerWritesAtOnce(t *testing.T) {
	cluster := &fakeCluster{countTakes: func(string) time.Duration { return time.Hour }}
	withWriter(t, cluster, func(t *testing.T, w *writer) {
		for i := range 200 {
			w.submit(fmt.Sprint(i), countOf(1))
		}
		cluster.after(5*time.Minute, func() {
			assert.Equal(t, countWorkers, cluster.most)
			assert.Equal(t, countWorkers/4, cluster.inFlight)
		})
	})
}

func TestPoolsThatHangDoNotDelayAnother(t *testing.T) {
	cluster := &fakeCluster{upkeepTakes: time.Hour, countTakes: func(pool string) time.Duration {
		if pool == "well" {
			return 0
		}
		return time.Hour
	}}
	withWriter(t, cluster, func(t *testing.T, w *writer) {
		for _, delay := range []time.Duration{2 * slowWrite, 0} { // at first they have to be found out
			for i := range 48 {
				w.submit(fmt.Sprint(i), countOf(1))
			}
			w.submit("well", countOf(1))
			cluster.after(delay, func() { assert.Equal(t, time.Now(), cluster.written["well"]) })
			time.Sleep(time.Second)
		}
	})
}

func TestASlowWriteStillGetsThrough(t *testing.T) {
	cluster := &fakeCluster{countTakes: func(string) time.Duration { return 30 * time.Second }}
	withWriter(t, cluster, func(t *testing.T, w *writer) {
		w.submit("web", countOf(1))
		cluster.after(34*time.Second, func() { assert.Contains(t, cluster.written, "web") })
		assert.NoError(t, w.failure("web"))
	})
}

// Any viewer can cause a pass, which must not let them hammer an API server that refuses a write.
func TestOnlyARetryOrANewCountCutsTheBackOffShort(t *testing.T) {
	cluster := &fakeCluster{refusal: errors.New("refused")}
	withWriter(t, cluster, func(t *testing.T, w *writer) {
		w.submit("web", countOf(1))
		var before int
		cluster.after(time.Minute, func() { before = cluster.attempts })
		assert.Equal(t, 13, before, "from 50 ms, doubling up to 10 s")
		assert.EqualError(t, w.failure("web"), "refused")

		w.submit("web", countOf(1))
		cluster.after(0, func() { assert.Equal(t, before, cluster.attempts) })
		w.retry("web")
		cluster.after(0, func() { assert.Equal(t, before+1, cluster.attempts) })
		w.submit("web", countOf(2))
		cluster.after(0, func() { assert.Equal(t, before+2, cluster.attempts) })
	})
}

func TestARemovalWaitsForThePoolsUpkeep(t *testing.T) {
	cluster := &fakeCluster{upkeepTakes: time.Second}
	withWriter(t, cluster, func(t *testing.T, w *writer) {
		w.submit("web", countOf(1))
		synctest.Wait()
		w.submit("web", pass.Writes{Remove: &store.Stored{}})
		cluster.after(time.Second/2, func() { assert.Equal(t, 1, cluster.attempts) })
		cluster.after(2*time.Second, func() { assert.Equal(t, 2, cluster.attempts) })
	})
}

func TestAChangeInTheClusterWaitsOnlyForTheCountsThatAreQueued(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &Daemon{queue: workqueue.NewTypedDelayingQueue[string](), writer: newWriter(&fakeCluster{}, nil, nil)}
		d.costly.namespaces = cache.NewExpiring()
		defer d.queue.ShutDown()
		defer d.writer.shutDown()

		d.clusterChanged("idle")
		assert.Equal(t, 1, d.queue.Len(), "no count is queued")

		for i := range 1000 {
			d.writer.submit(fmt.Sprint("p", i), pass.Writes{})
		}
		began := time.Now()
		d.clusterChanged("busy")
		for _, want := range []string{"idle", "busy"} {
			pool, _ := d.queue.Get()
			assert.Equal(t, want, pool)
		}
		assert.Equal(t, 2*time.Second, time.Since(began))
	})
}
