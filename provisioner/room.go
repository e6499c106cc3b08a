package provisioner

import (
	"maps"
	"math"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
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
}

func (o *occupant) group() string { return o.node }

func (r *Reconciler) newOccupantWatcher() *watcher[*occupant] {
	return newWatcher(r.options.Client.CoreV1().Pods(metav1.NamespaceAll), watchOptions[*occupant]{
		what: "the pods of all namespaces", example: &corev1.Pod{}, clientset: r.options.Client,
		fields: "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed",
		trim: func(object runtime.Object) *occupant {
			live := object.(*corev1.Pod)
			requests := resourcehelper.PodRequests(live, resourcehelper.PodResourcesOptions{})
			return &occupant{ObjectMeta: identity(live), node: live.Spec.NodeName, requests: podAmounts(requests)}
		},
		changed: func(before, after *occupant) {
			if before == nil || after == nil || before.node != after.node || !maps.Equal(before.requests, after.requests) {
				r.wake(r.poolsWithBuffers()...)
			}
		},
		healthChanged: func(error) { r.wake(r.poolsWithBuffers()...) },
	})
}

// freeRoom gives, for each warm node that a placeholder could go to, how many would fit.
func (r *Reconciler) freeRoom(v *view) map[*node]int {
	spec := v.spec
	placement := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{
		Spec: corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: withinZones(spec.NodeAffinity, spec.Zones)},
	})
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	size := podAmounts(spec.Requests)
	room := map[*node]int{}
	for _, stored := range r.nodes.informer.GetStore().List() {
		n := stored.(*node)
		if matches, _ := placement.Match(&n.Node); !matches || !n.usable || !v.nodeHoldsImages(n.Name) {
			continue
		}
		if _, repelled := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), n.Spec.Taints, spec.Tolerations, repels, true); repelled {
			continue
		}
		fit := howManyFit(size, n, r.occupants.list(n.Name))
		if spec.OnePerNode {
			fit = min(fit, 1)
		}
		if fit > 0 {
			room[n] = fit
		}
	}
	return room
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
