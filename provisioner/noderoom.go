package provisioner

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/internal/cluster/watch"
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
	Smallest, Largest corev1.ResourceList
	// RecheckAt is when a new node can be measured, or zero.
	RecheckAt time.Time
}

// NodeRoom measures the usable nodes that a pool's placeholders could go to, and that offer the extended resources of its Requests.
// It reads only caches, and needs the right to watch the pods of all namespaces.
func (r *Reconciler) NodeRoom(spec Spec, now time.Time) NodeRoom {
	r.track(spec)
	if err := watch.FirstProblem(r.nodes.Problem(), r.occupants.Problem()); errors.Is(err, watch.ErrLoading) {
		return NodeRoom{}
	} else if err != nil {
		return NodeRoom{Problem: err}
	}
	at := clock{now: now}
	var rooms []amounts
	own := spec.cacheOverhead()
	for _, n := range r.matchingNodes(spec) {
		if room := r.roomAfterOverhead(n, spec, own); room != nil && n.usable && at.reached(n.readyAt.Add(nodeSettling)) {
			rooms = append(rooms, room)
		}
	}
	measured := NodeRoom{Known: true, Nodes: len(rooms), RecheckAt: at.recheckAt}
	if len(rooms) > 0 {
		measured.Smallest, measured.Largest = fold(rooms, math.Min), fold(rooms, math.Max)
	}
	return measured
}

// roomAfterOverhead is nil for a node that lacks an extended resource of the pool's requests, or that its overhead fills.
// The pool's own cache pods count as own, whether or not they have found room yet.
func (r *Reconciler) roomAfterOverhead(n *node, spec Spec, own amounts) amounts {
	room, needed := podAmounts(n.Status.Allocatable), []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
	for name := range spec.Requests {
		if isExtended(name) {
			needed = append(needed, name)
		}
	}
	// An autoscaler knows a node's GPUs before it exists, but not every device that a plugin offers.
	maps.DeleteFunc(room, func(name corev1.ResourceName, _ float64) bool {
		return !slices.Contains(needed, name) && !strings.HasSuffix(string(name), "/gpu")
	})
	for name := range room {
		room[name] -= own[name]
	}
	for _, o := range r.occupants.List(n.Name) {
		isOwn := o.Namespace == spec.Namespace && (o.daemonSet == spec.cacheName() || o.daemonSet == spec.warmupName())
		for name := range room {
			if o.overhead && !isOwn {
				room[name] -= o.requests[name]
			}
		}
	}
	if slices.ContainsFunc(needed, func(name corev1.ResourceName) bool { return room[name] <= 0 }) {
		return nil
	}
	return room
}

func isExtended(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

// fold picks each resource's amount among the rooms, and leaves out those that come to nothing.
func fold(rooms []amounts, pick func(a, b float64) float64) corev1.ResourceList {
	picked := maps.Clone(rooms[0])
	for _, room := range rooms {
		for name := range picked {
			picked[name] = pick(picked[name], room[name])
		}
	}
	list := corev1.ResourceList{}
	for name, thousandths := range picked {
		if name == corev1.ResourceMemory {
			list[name] = *resource.NewQuantity(int64(thousandths/1000), resource.BinarySI)
		} else if thousandths > 0 {
			list[name] = *resource.NewMilliQuantity(int64(thousandths), resource.DecimalSI)
		}
	}
	return list
}
