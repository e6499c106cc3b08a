package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/fit"
)

const scaledToZero = "; ignore this if the pool's node group is at zero"

// transientTaints mark a node that is starting, ailing or leaving. They say nothing about the next node of its group.
var transientTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/",
	"startup-taint.cluster-autoscaler.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/",
}

// readNodes gives the nodes as the next of their group would be: with no cordon, and no transient taint.
func (c *inventory) readNodes(ctx context.Context) ([]*cluster.Node, error) {
	list, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes := make([]*cluster.Node, len(list.Items))
	for i := range list.Items {
		nodes[i] = cluster.NodeOf(&list.Items[i])
		nodes[i].Spec = corev1.NodeSpec{Taints: lasting(nodes[i].Spec.Taints)}
	}
	return nodes, nil
}

func lasting(taints []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(taint corev1.Taint) bool {
		return slices.ContainsFunc(transientTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
	})
}

func keep(nodes []*cluster.Node, wanted func(*corev1.Node) bool) []*cluster.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *cluster.Node) bool { return !wanted(&n.Node) })
}

func (pc *poolCheck) checkNodes() {
	nodes, err := pc.nodes()
	if pc.unreadable("nodes", err) || !pc.checkZones(nodes) {
		return
	}
	var eligible []*cluster.Node
	if template := pc.objects.Placeholder(); template != nil {
		// With no node to go by, the cache has none either, and saying so again would not help.
		if eligible = pc.checkPlacement(nodes, fit.PodOf(template.Spec)); len(eligible) == 0 {
			return
		}
		pc.checkSize(eligible)
	}
	if pc.objects.DaemonSet != nil {
		pc.checkCache(nodes, eligible)
	}
}

// checkZones reports false if none of the pool's zones has a node.
func (pc *poolCheck) checkZones(nodes []*cluster.Node) bool {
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
func (pc *poolCheck) checkPlacement(nodes []*cluster.Node, pod fit.Pod) []*cluster.Node {
	matching := keep(nodes, pod.Selects)
	if len(matching) == 0 {
		pc.add(Warning, "nodes", "no node matches the pool's nodeSelector, nodeAffinity and zones", "compare them with kubectl get nodes --show-labels"+scaledToZero)
		return nil
	}
	narrowed := len(pc.pool.Spec.NodeSelector) > 0 || pc.pool.Spec.NodeAffinity != nil
	for _, name := range slices.Sorted(maps.Keys(pc.pool.Spec.Requests)) {
		if !fit.IsExtended(name) {
			continue
		}
		narrowed = true
		if matching = slices.DeleteFunc(matching, func(n *cluster.Node) bool { return n.Allocatable.Get(name) == 0 }); len(matching) == 0 {
			pc.add(Warning, "nodes", "no node that the pool selects offers "+string(name), "check that its device plugin runs"+scaledToZero)
			return nil
		}
	}
	eligible := keep(matching, pod.Suits)
	if len(eligible) == 0 {
		var tolerations []string
		untolerated := func(n *cluster.Node) []corev1.Taint { return pod.Untolerated(n.Spec.Taints...) }
		for _, taint := range untolerated(slices.MinFunc(matching, func(a, b *cluster.Node) int { return len(untolerated(a)) - len(untolerated(b)) })) {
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
