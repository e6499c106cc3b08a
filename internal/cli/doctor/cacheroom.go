package doctor

import (
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/provisioner"
)

// cacheSets are the pool's DaemonSets of cache pods and warm-up pods, as the daemon would write them.
func (pc *poolCheck) cacheSets() []*appsv1.DaemonSet {
	return slices.DeleteFunc([]*appsv1.DaemonSet{pc.objects.DaemonSet, pc.objects.Warmup}, func(set *appsv1.DaemonSet) bool { return set == nil })
}

// aroundCache gives copies of the nodes without the pool's cache, and with the cache that the file describes. It may not be deployed yet.
func (pc *poolCheck) aroundCache(nodes []node) (without, with []node) {
	deployed, _ := pc.daemonSets() // checkFit reports the failure
	without = copyNodes(nodes)
	for _, set := range deployed {
		role := set.Spec.Template.Labels[provisioner.LabelRole]
		if set.Namespace == pc.pool.Spec.Namespace && set.Labels[provisioner.LabelPool] == pc.pool.Name && role != provisioner.RolePlaceholder {
			changeRoom(without, set.Spec.Template.Spec, (*resource.Quantity).Add)
		}
	}
	with = copyNodes(without)
	for _, set := range pc.cacheSets() {
		changeRoom(with, set.Spec.Template.Spec, (*resource.Quantity).Sub)
	}
	return without, with
}

func copyNodes(nodes []node) []node {
	nodes = slices.Clone(nodes)
	for i := range nodes {
		nodes[i].room = nodes[i].room.DeepCopy()
	}
	return nodes
}

// changeRoom adds or subtracts a DaemonSet pod's requests on the nodes that it runs on.
func changeRoom(nodes []node, pod corev1.PodSpec, change func(*resource.Quantity, resource.Quantity)) {
	requests := workload.Requests(pod)
	for _, n := range tolerated(selected(nodes, pod), pod) {
		for name, amount := range requests {
			if left, offered := n.room[name]; offered {
				change(&left, amount)
				n.room[name] = left
			}
		}
	}
}

// checkCacheRoom finds placeholders that can fill a node before its cache pod comes. That pod preempts nothing, so it would wait for ever.
// The result is whether there is a finding.
func (pc *poolCheck) checkCacheRoom(without, with []node) bool {
	requests := pc.pool.Spec.Requests
	fitsSomewhere := slices.ContainsFunc(with, func(n node) bool { return n.share(requests) >= 1 })
	for i, n := range with {
		fit := math.Floor(without[i].share(requests))
		if pc.pool.Spec.OnePerNode {
			fit = min(fit, 1)
		}
		if fit >= 1 && n.share(requests) < fit {
			left := corev1.ResourceList{}
			for name := range requests {
				left[name] = n.room[name]
			}
			pc.add(errorIf(!fitsSomewhere && !pc.hasKarpenter()), "fit",
				fmt.Sprintf("placeholders of %s can fill node %s, and leave no room for what the pool's cache and warm-up steps request", profile(requests), n.Name),
				fmt.Sprintf("size them so that those on one node come to at most %s, or use hardwareProfile: {fillNode: true}", profile(left)))
			return true
		}
	}
	return false
}
