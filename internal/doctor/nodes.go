package doctor

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

const scaledToZero = "; ignore this if the pool's node group is at zero"

// passingTaints mark a node that is starting, ailing or leaving. They say nothing about the next node of its group.
var passingTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/",
	"startup-taint.cluster-autoscaler.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/",
}

type node struct {
	*corev1.Node
	// room is what a node like this one offers once its DaemonSets run.
	room corev1.ResourceList
}

func (c *cluster) readNodes(ctx context.Context) ([]node, error) {
	list, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes := make([]node, len(list.Items))
	for i := range list.Items {
		nodes[i] = node{&list.Items[i], list.Items[i].Status.Allocatable.DeepCopy()}
	}
	daemonSets, _ := c.daemonSets() // checkFit reports the failure
	for _, daemonSet := range daemonSets {
		changeRoom(nodes, daemonSet.Spec.Template.Spec, (*resource.Quantity).Sub)
	}
	return nodes, nil
}

func keep(nodes []node, wanted func(node) bool) []node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return !wanted(n) })
}

func selected(nodes []node, pod corev1.PodSpec) []node {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: pod})
	return keep(nodes, func(n node) bool {
		matches, _ := required.Match(n.Node) // an invalid term matches nothing, as in the scheduler
		return matches
	})
}

func tolerated(nodes []node, pod corev1.PodSpec) []node {
	return keep(nodes, func(n node) bool { return len(n.repelling(pod)) == 0 })
}

func (n node) repelling(pod corev1.PodSpec) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
			slices.ContainsFunc(passingTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) ||
			schedulinghelpers.TolerationsTolerateTaint(klog.Background(), pod.Tolerations, &taint, true)
	})
}

func (e *exam) checkNodes() {
	nodes, err := e.nodes()
	if e.unreadable("nodes", err) || !e.checkZones(nodes) {
		return
	}
	var homes []node
	if template := e.placeholder(); template != nil {
		// With no node to go by, the cache has none either, and saying so again would not help.
		if homes = e.checkPlacement(nodes, template.Spec); len(homes) == 0 {
			return
		}
		if without, with := e.aroundCache(homes); e.pool.Spec.FillNode {
			e.checkFill(with)
		} else if !e.checkCacheRoom(without, with) {
			e.checkFit(with)
		}
	}
	if e.objects.DaemonSet != nil {
		e.checkCache(nodes, homes)
	}
}

// checkZones reports false if none of the pool's zones has a node.
func (e *exam) checkZones(nodes []node) bool {
	var known []string
	for _, n := range nodes {
		if zone := n.Labels[corev1.LabelTopologyZone]; zone != "" {
			known = append(known, zone)
		}
	}
	unknown := slices.DeleteFunc(slices.Clone(e.pool.Spec.Zones), func(zone string) bool { return slices.Contains(known, zone) })
	if len(unknown) == 0 {
		return true
	}
	fix := "correct zones: the nodes are in " + some(known) + "; ignore this for a zone that has no node yet"
	if len(known) == 0 {
		fix = "remove zones: no node has the label " + corev1.LabelTopologyZone
	}
	none := len(unknown) == len(e.pool.Spec.Zones)
	e.add(errorIf(none), "zones", "no node is in zone "+some(unknown), fix)
	return !none
}

// checkPlacement returns the nodes that a placeholder could run on if it were small enough.
func (e *exam) checkPlacement(nodes []node, pod corev1.PodSpec) []node {
	matching := selected(nodes, pod)
	if len(matching) == 0 {
		e.add(Warning, "nodes", "no node matches the pool's nodeSelector, nodeAffinity and zones", "compare them with kubectl get nodes --show-labels"+scaledToZero)
		return nil
	}
	narrowed := len(e.pool.Spec.NodeSelector) > 0 || e.pool.Spec.NodeAffinity != nil
	for _, name := range slices.Sorted(maps.Keys(e.pool.Spec.Requests)) {
		if !strings.Contains(string(name), "/") {
			continue
		}
		narrowed = true
		if matching = keep(matching, func(n node) bool { return n.Status.Allocatable.Name(name, resource.DecimalSI).Sign() > 0 }); len(matching) == 0 {
			e.add(Warning, "nodes", "no node that the pool selects offers "+string(name), "check that its device plugin runs"+scaledToZero)
			return nil
		}
	}
	homes := tolerated(matching, pod)
	if len(homes) == 0 {
		var tolerations []string
		for _, taint := range slices.MinFunc(matching, func(a, b node) int { return len(a.repelling(pod)) - len(b.repelling(pod)) }).repelling(pod) {
			tolerations = append(tolerations, fmt.Sprintf("{key: %s, value: %q, effect: %s}", taint.Key, taint.Value, taint.Effect))
		}
		fix := "add tolerations: [" + strings.Join(tolerations, ", ") + "]"
		if !narrowed {
			fix += scaledToZero
		}
		e.add(errorIf(narrowed), "taints", "every node that the pool selects has a taint that it does not tolerate", fix)
	}
	return homes
}

// share is how many times over the node holds the requests' scarcest resource.
func (n node) share(requests corev1.ResourceList) float64 {
	least := math.Inf(1)
	for name, wanted := range requests {
		room := n.room[name]
		if room.Cmp(wanted) == 0 {
			room = wanted // the same amount in other units can differ as a float
		}
		least = min(least, room.AsApproximateFloat64()/wanted.AsApproximateFloat64())
	}
	return least
}

func (e *exam) checkFit(homes []node) {
	_, err := e.daemonSets()
	e.unreadable("fit", err)
	requests, best := e.pool.Spec.Requests, homes[0]
	for _, n := range homes {
		if n.share(requests) > best.share(requests) {
			best = n
		}
	}
	if best.share(requests) >= 1 {
		e.checkWaste(homes)
		return
	}
	largest := corev1.ResourceList{}
	for name := range requests {
		largest[name] = best.room[name]
	}
	e.add(errorIf(!e.hasKarpenter()), "fit",
		fmt.Sprintf("a placeholder of %s fits no node once DaemonSets are counted; the nearest is %s", profile(requests), best.Name),
		fmt.Sprintf("the largest that fits is hardwareProfile: %s; ignore this if the autoscaler can launch a larger kind of node", profile(largest)))
}

// profile writes resources as a hardwareProfile, with memory rounded down to MiB.
func profile(resources corev1.ResourceList) string {
	var fields, others []string
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		amount := resources[name]
		switch {
		case amount.Sign() < 0:
			amount = resource.Quantity{}
		case name == corev1.ResourceMemory && amount.Value() >= 1<<20:
			amount = *resource.NewQuantity(amount.Value()>>20<<20, resource.BinarySI)
		}
		if field := fmt.Sprintf("%s: %s", name, &amount); name == corev1.ResourceCPU || name == corev1.ResourceMemory {
			fields = append(fields, field)
		} else {
			others = append(others, field)
		}
	}
	if len(others) > 0 {
		fields = append(fields, "resources: {"+strings.Join(others, ", ")+"}")
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
