package provisioner

import (
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/fit"
)

// nodeSettling is how long a node's DaemonSet pods get to arrive once it is Ready.
const nodeSettling = 5 * time.Second

// NodeRoom is what a pool's nodes have left after their DaemonSet pods and static pods.
type NodeRoom struct {
	// Known is false while the nodes and their pods cannot be seen. Problem says why, unless they are only being read.
	Known   bool
	Problem error
	// Nodes counts the nodes that were measured.
	Nodes int
	// Smallest has the least CPU, memory and GPUs that any of them has left, and Largest the most.
	Smallest, Largest fit.Amounts
	// RecheckAt is when a new node can be measured, or zero.
	RecheckAt time.Time
}

// NodeRoom measures the usable nodes that a pool's placeholders could go to, and that offer the extended resources of its Requests.
// It reads only caches, and needs the right to watch the pods of all namespaces.
func (r *Reconciler) NodeRoom(spec Spec, now time.Time) NodeRoom {
	r.track(spec)
	if err := watch.FirstProblem(r.cluster.Nodes.Problem(), r.cluster.Pods.Problem(metav1.NamespaceAll)); errors.Is(err, watch.ErrLoading) {
		return NodeRoom{}
	} else if err != nil {
		return NodeRoom{Problem: err}
	}
	// The pool's own cache pods count whether or not they have found room yet.
	of := measured{spec.Namespace, spec.Placeholder(), spec.cacheOverhead()}
	othersOverhead := func(p *cluster.Pod) bool {
		return p.IsOverhead() && (p.Namespace != spec.Namespace || p.DaemonSet != spec.cacheName() && p.DaemonSet != spec.warmupName())
	}
	measure := func(n *cluster.Node) (nodeRow, bool) {
		if !n.Takes(of.placeholder) {
			return nodeRow{}, false
		}
		room := of.placeholder.Filling(fit.Free(r.cluster.Free(n, othersOverhead), of.ownPods...))
		return nodeRow{room: room}, room != nil
	}
	at := clock{now: now}
	var rooms []fit.Amounts
	r.readTable(tableKey{spec.Name, whatFills}, of, measure, func(table *nodeTable) {
		for _, row := range table.rows {
			if at.reached(row.node.ReadyAt.Add(nodeSettling)) {
				rooms = append(rooms, row.room)
			}
		}
	})
	found := NodeRoom{Known: true, Nodes: len(rooms), RecheckAt: at.recheckAt}
	found.Smallest, found.Largest = fit.Extremes(rooms)
	return found
}
