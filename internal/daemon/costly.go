package daemon

import (
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/forewarm/forewarm/config"
)

const (
	// A usual pass takes well under a millisecond.
	costlyPass = 50 * time.Millisecond
	costlyFor  = 10 * time.Minute
)

// costlyPasses gives one worker of their own to the namespaces whose WarmPools take long to decide, so that they delay only each other.
type costlyPasses struct {
	queue      workqueue.TypedInterface[string]
	namespaces *cache.Expiring
}

func newCostlyPasses() costlyPasses {
	return costlyPasses{queue: workqueue.NewTyped[string](), namespaces: cache.NewExpiring()}
}

func (c costlyPasses) note(pool string, took time.Duration) {
	if w, ok := config.WarmPoolNamed(pool); ok && took > costlyPass {
		c.namespaces.Set(w.Namespace, true, costlyFor)
	}
}

func (c costlyPasses) has(pool string) bool {
	w, ok := config.WarmPoolNamed(pool)
	if ok {
		_, ok = c.namespaces.Get(w.Namespace)
	}
	return ok
}

// workOnCostly takes pools that the main queue still counts as being worked on, so no pool is in two passes at once.
func (d *Daemon) workOnCostly() {
	for name, shutdown := d.costly.queue.Get(); !shutdown; name, shutdown = d.costly.queue.Get() {
		d.costly.queue.Done(name)
		if !d.queue.ShuttingDown() {
			d.workOn(name)
		}
	}
}
