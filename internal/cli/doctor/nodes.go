package doctor

import (
	"context"
	"fmt"
	"maps"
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

// transientTaints mark a node that is starting, ailing or leaving. They say nothing about the next node of its group.
var transientTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/",
	"startup-taint.cluster-autoscaler.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/",
}

type node struct {
	*corev1.Node
	// room is what a node like this one offers once its DaemonSets run.
	room corev1.ResourceList
}

func (c *inventory) readNodes(ctx context.Context) ([]node, error) {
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
	return keep(nodes, func(n node) bool { return len(n.untolerated(pod)) == 0 })
}

func (n node) untolerated(pod corev1.PodSpec) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
			slices.ContainsFunc(transientTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }) ||
			schedulinghelpers.TolerationsTolerateTaint(klog.Background(), pod.Tolerations, &taint, true)
	})
}

func (pc *poolCheck) checkNodes() {
	nodes, err := pc.nodes()
	if pc.unreadable("nodes", err) || !pc.checkZones(nodes) {
		return
	}
	var eligible []node
	if template := pc.placeholder(); template != nil {
		// With no node to go by, the cache has none either, and saying so again would not help.
		if eligible = pc.checkPlacement(nodes, template.Spec); len(eligible) == 0 {
			return
		}
		if without, with := pc.aroundCache(eligible); pc.pool.Spec.FillNode {
			pc.checkFill(with)
		} else if !pc.checkCacheRoom(without, with) {
			pc.checkFit(with)
		}
	}
	if pc.objects.DaemonSet != nil {
		pc.checkCache(nodes, eligible)
	}
}

// checkZones reports false if none of the pool's zones has a node.
func (pc *poolCheck) checkZones(nodes []node) bool {
	var known []string
	for _, n := range nodes {
		if zone := n.Labels[corev1.LabelTopologyZone]; zone != "" {
			known = append(known, zone)
		}
	}
	unknown := slices.DeleteFunc(slices.Clone(pc.pool.Spec.Zones), func(zone string) bool { return slices.Contains(known, zone) })
	if len(unknown) == 0 {
		return true
	}
	fix := "correct zones: the nodes are in " + listNames(known) + "; ignore this for a zone that has no node yet"
	if len(known) == 0 {
		fix = "remove zones: no node has the label " + corev1.LabelTopologyZone
	}
	none := len(unknown) == len(pc.pool.Spec.Zones)
	pc.add(errorIf(none), "zones", "no node is in zone "+listNames(unknown), fix)
	return !none
}

// checkPlacement returns the nodes that a placeholder could run on if it were small enough.
func (pc *poolCheck) checkPlacement(nodes []node, pod corev1.PodSpec) []node {
	matching := selected(nodes, pod)
	if len(matching) == 0 {
		pc.add(Warning, "nodes", "no node matches the pool's nodeSelector, nodeAffinity and zones", "compare them with kubectl get nodes --show-labels"+scaledToZero)
		return nil
	}
	narrowed := len(pc.pool.Spec.NodeSelector) > 0 || pc.pool.Spec.NodeAffinity != nil
	for _, name := range slices.Sorted(maps.Keys(pc.pool.Spec.Requests)) {
		if !strings.Contains(string(name), "/") {
			continue
		}
		narrowed = true
		if matching = keep(matching, func(n node) bool { return n.Status.Allocatable.Name(name, resource.DecimalSI).Sign() > 0 }); len(matching) == 0 {
			pc.add(Warning, "nodes", "no node that the pool selects offers "+string(name), "check that its device plugin runs"+scaledToZero)
			return nil
		}
	}
	eligible := tolerated(matching, pod)
	if len(eligible) == 0 {
		var tolerations []string
		for _, taint := range slices.MinFunc(matching, func(a, b node) int { return len(a.untolerated(pod)) - len(b.untolerated(pod)) }).untolerated(pod) {
			tolerations = append(tolerations, fmt.Sprintf("{key: %s, value: %q, effect: %s}", taint.Key, taint.Value, taint.Effect))
		}
		fix := "add tolerations: [" + strings.Join(tolerations, ", ") + "]"
		if !narrowed {
			fix += scaledToZero
		}
		pc.add(errorIf(narrowed), "taints", "every node that the pool selects has a taint that it does not tolerate", fix)
	}
	return eligible
}
