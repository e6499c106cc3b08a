package provisioner

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

// amounts are resources in thousandths. As floats they cannot overflow.
type amounts map[corev1.ResourceName]float64

// podAmounts adds the pod's own slot to its requests.
func podAmounts(requests corev1.ResourceList) amounts {
	all := amounts{corev1.ResourcePods: 1000}
	for name, quantity := range requests {
		if !quantity.IsZero() {
			all[name] = math.Round(quantity.AsApproximateFloat64() * 1000)
		}
	}
	return all
}

// An occupant is any pod that takes up room on a node.
type occupant struct {
	metav1.ObjectMeta
	node     string
	requests amounts
	// overhead is set for a pod that comes with its node: a DaemonSet's, or a static one.
	overhead bool
	// daemonSet is the name of its DaemonSet, or "".
	daemonSet string
}

func isOverhead(live *corev1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(live)
	return controller != nil && (controller.Kind == kindDaemonSet || controller.Kind == "Node")
}

func (r *Reconciler) newOccupantCache() *watch.Cache[*occupant] {
	return watch.New(watch.Options[*corev1.Pod, *occupant]{
		Resource: "the pods of all namespaces", Source: watch.From(r.options.Client.CoreV1().Pods(metav1.NamespaceAll), r.options.Client),
		Fields:  "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed",
		Example: &corev1.Pod{}, Group: func(o *occupant) string { return o.node },
		Trim: func(live *corev1.Pod) *occupant {
			requests := resourcehelper.PodRequests(live, resourcehelper.PodResourcesOptions{})
			o := &occupant{ObjectMeta: identity(live), node: live.Spec.NodeName, requests: podAmounts(requests), overhead: isOverhead(live)}
			if o.overhead {
				o.daemonSet = metav1.GetControllerOfNoCopy(live).Name
			}
			return o
		},
		Changed: func(before, after *occupant) {
			if before == nil || after == nil || before.node != after.node || !maps.Equal(before.requests, after.requests) {
				r.wake(r.poolsOnNodes(cmp.Or(after, before).overhead)...)
			}
		},
		StateChanged: func() { r.wake(r.poolsOnNodes(true)...) },
	})
}

// matchingNodes gives the nodes that a placeholder could go to, if they were usable and it were small enough.
func (r *Reconciler) matchingNodes(spec Spec) []*node {
	placement := spec.placeholderPlacement()
	selected, tolerations := selects(placement), withTolerations(placement.Tolerations, spec.deviceTolerations())
	return slices.DeleteFunc(r.nodes.All(), func(n *node) bool { return !selected(n) || n.repelling(tolerations) != nil })
}

// freeRoom gives, for each usable node that a placeholder could go to, how many would fit.
func (v *view) freeRoom() map[*node]int {
	size, room := podAmounts(v.spec.Requests), map[*node]int{}
	for _, n := range v.r.matchingNodes(v.spec) {
		fit := howManyFit(size, n, v.r.occupants.List(n.Name))
		if v.spec.OnePerNode {
			fit = min(fit, 1)
		}
		if fit > 0 && n.usable {
			room[n] = fit
		}
	}
	return room
}

// observeRoom counts the part of the free room that is warm, and answers as backend.observe does.
func (v *view) observeRoom(room map[*node]int, status *Status) (map[string]int, []nodeTiming) {
	maps.DeleteFunc(room, func(n *node, _ int) bool { return !n.usable || !v.cache.isOn(n.Name) })
	warmByZone := estimateWarm(status, room)
	return warmByZone, v.history.timings.fromRoom(room, status.DesiredPods-status.Warm, v.now)
}

func howManyFit(size amounts, n *node, occupants []*occupant) int {
	fit := float64(math.MaxInt32)
	for name, each := range size {
		allocatable := n.Status.Allocatable[name]
		free := math.Round(allocatable.AsApproximateFloat64() * 1000)
		for _, o := range occupants {
			free -= o.requests[name]
		}
		fit = min(fit, free/each)
	}
	return int(fit)
}

// estimateWarm counts free room up to the desired count, taking from each zone in turn.
func estimateWarm(status *Status, room map[*node]int) map[string]int {
	zoneRoom, warmByZone := map[string]int{}, map[string]int{}
	for n, fit := range room {
		zoneRoom[n.zone()] += fit
	}
	zones := slices.Sorted(maps.Keys(zoneRoom))
	for ; status.Warm < status.DesiredPods && len(zones) > 0; status.Warm++ {
		zone := zones[0]
		zones = zones[1:]
		if warmByZone[zone]++; warmByZone[zone] < zoneRoom[zone] {
			zones = append(zones, zone)
		}
	}
	return warmByZone
}
