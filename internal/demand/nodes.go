package demand

import (
	"time"

	"github.com/forewarm/forewarm/provisioner"
)

// nodeSource has what a pool takes from its nodes. The reconciler does the watching, and is nil when there is no cluster.
type nodeSource struct{ reconciler *provisioner.Reconciler }

func (*nodeSource) Watch(Needs) {}

func (s *nodeSource) Read(needs Needs, now time.Time, into *Observations) {
	if s.reconciler == nil {
		return
	}
	spec := needs.Pool.Spec
	if spec.FillNode {
		// With the size that is known, a node counts only once its GPUs have appeared.
		into.NodeRoom = new(s.reconciler.NodeRoom(spec, now))
	}
	if spec.Backend.Traits().WholeNodes {
		// Busy nodes stand in for the real pods, so that a floor is a least number of nodes.
		if busy, known := s.reconciler.BusyNodes(spec); known {
			into.Pods = map[string]PodCount{"": {All: busy}}
		}
	}
}
