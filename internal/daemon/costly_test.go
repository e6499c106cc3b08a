package daemon

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/util/workqueue"
)

func TestOneCostlyPassMovesItsWholeNamespaceOffTheMainWorkers(t *testing.T) {
	d := &Daemon{queue: workqueue.NewTypedDelayingQueue[string](), costly: newCostlyPasses()}
	d.costly.note("search.heavy", time.Second)
	d.costly.note("shop.light", time.Millisecond)
	d.costly.note("web", time.Second)
	assert.False(t, d.costly.has("shop.light"))
	assert.False(t, d.costly.has("web"), "the file's pools are the platform's own")

	d.queue.Add("search.heavy")
	d.queue.Add("search.other")
	d.queue.ShutDown()
	d.work()
	assert.Equal(t, 2, d.costly.queue.Len())
}
