package demand

import (
	"time"

	"github.com/forewarm/forewarm/provisioner"
)

// busyNodes stands in for the real pods of a nodePool pool, whose floor is a least number of nodes.
// It is provisioner.Reconciler.BusyNodes, or nil when there is no cluster.
type busyNodes func(provisioner.Spec) (busy int, known bool)

// Watch implements Source. The reconciler does the watching.
func (busyNodes) Watch(Needs) {}

// Read implements Source.
func (count busyNodes) Read(needs Needs, _ time.Time, into *Observations) {
	if needs.Pool.Spec.NodePool == "" {
		return
	}
	into.Pods = nil
	if count == nil {
		return
	}
	if busy, known := count(needs.Pool.Spec); known {
		into.BusyNodes, into.Pods = &busy, map[string]PodCount{"": {All: busy}}
	}
}
