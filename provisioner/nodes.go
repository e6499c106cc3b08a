package provisioner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// removalTaints mark a node that Cluster Autoscaler or Karpenter is about to remove.
var removalTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", taintShrinking}

// pressureIndex has one key, its own name, for the nodes that are under disk pressure.
const pressureIndex = "disk-pressure"

// A node keeps only its labels, taints and allocatable resources.
type node struct {
	corev1.Node
	// usable means Ready, not cordoned and not being removed.
	usable       bool
	diskPressure bool
	// readyAt is when the node last became Ready.
	readyAt time.Time
}

func trimNode(live *corev1.Node) *node {
	n := &node{Node: corev1.Node{ObjectMeta: identity(live)}}
	n.Labels, n.Spec.Taints, n.Status.Allocatable = live.Labels, live.Spec.Taints, live.Status.Allocatable
	var ready bool
	for _, c := range live.Status.Conditions {
		n.diskPressure = n.diskPressure || c.Type == corev1.NodeDiskPressure && c.Status == corev1.ConditionTrue
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			ready, n.readyAt = true, cmp.Or(c.LastTransitionTime.Time, live.CreationTimestamp.Time)
		}
	}
	leaving := slices.ContainsFunc(live.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(removalTaints, t.Key) })
	n.usable = ready && !leaving && !live.Spec.Unschedulable && live.DeletionTimestamp == nil
	return n
}

// sameAs is true across a heartbeat. Either node may be nil.
func (n *node) sameAs(other *node) bool {
	return n != nil && other != nil && n.usable == other.usable && maps.Equal(n.Labels, other.Labels) &&
		equality.Semantic.DeepEqual(n.Spec.Taints, other.Spec.Taints) && equality.Semantic.DeepEqual(n.Status.Allocatable, other.Status.Allocatable)
}

func (n *node) isUsable() bool { return n != nil && n.usable }

func (n *node) pressureKey() string {
	if n != nil && n.diskPressure {
		return pressureIndex
	}
	return ""
}

func (n *node) zone() string {
	if n == nil {
		return ""
	}
	return n.Labels[corev1.LabelTopologyZone]
}

func (r *Reconciler) nodeChanged(before, after *node) {
	if before.pressureKey() != after.pressureKey() {
		r.wakeAll() // a pool that has left the node has no pod there to be found by
	}
	if before.sameAs(after) {
		return
	}
	for _, s := range r.scopes {
		for _, p := range s.pods.Indexed(nodeIndex, cmp.Or(after, before).Name) {
			r.wake(p.pool)
		}
	}
	r.wake(r.poolsOnNodes(true)...)
}
