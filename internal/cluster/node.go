package cluster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/forewarm/forewarm/internal/fit"
)

// TaintShrinking keeps pods off a NodePool's empty nodes while Karpenter chooses which of them to remove.
const TaintShrinking = "forewarm.io/shrinking"

// removalTaints mark a node that Cluster Autoscaler or Karpenter is about to remove.
var removalTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", TaintShrinking}

// pressureIndex has one key, its own name, for the nodes that are under disk pressure.
const pressureIndex = "disk-pressure"

// A Node keeps only its labels, its taints and its cordon of the API's object.
type Node struct {
	corev1.Node
	Allocatable fit.Amounts
	// Usable means Ready, not cordoned and not being removed.
	Usable       bool
	DiskPressure bool
	// ReadyAt is when the node last became Ready.
	ReadyAt time.Time
}

// NodeOf trims a node.
func NodeOf(live *corev1.Node) *Node {
	n := &Node{Node: corev1.Node{ObjectMeta: Identity(live)}, Allocatable: fit.AmountsOf(live.Status.Allocatable)}
	n.Labels, n.Spec.Taints, n.Spec.Unschedulable = live.Labels, live.Spec.Taints, live.Spec.Unschedulable
	var ready bool
	for _, c := range live.Status.Conditions {
		n.DiskPressure = n.DiskPressure || c.Type == corev1.NodeDiskPressure && c.Status == corev1.ConditionTrue
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			ready, n.ReadyAt = true, cmp.Or(c.LastTransitionTime.Time, live.CreationTimestamp.Time)
		}
	}
	leaving := slices.ContainsFunc(live.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(removalTaints, t.Key) })
	n.Usable = ready && !leaving && !live.Spec.Unschedulable && live.DeletionTimestamp == nil
	return n
}

// SameAs is true across a heartbeat. Either node may be nil.
func (n *Node) SameAs(other *Node) bool {
	return n != nil && other != nil && n.UID == other.UID && n.Usable == other.Usable && n.DiskPressure == other.DiskPressure &&
		n.ReadyAt.Equal(other.ReadyAt) && maps.Equal(n.Labels, other.Labels) && slices.Equal(n.Allocatable, other.Allocatable) &&
		equality.Semantic.DeepEqual(n.Spec.Taints, other.Spec.Taints)
}

// IsUsable is false for a node that is not in the cluster.
func (n *Node) IsUsable() bool { return n != nil && n.Usable }

// Takes reports whether a pod could go to the node now, if it had room.
func (n *Node) Takes(pod fit.Pod) bool { return n.IsUsable() && pod.Suits(&n.Node) }

// Zone is "" for a node that has none, or is not in the cluster.
func (n *Node) Zone() string {
	if n == nil {
		return ""
	}
	return n.Labels[corev1.LabelTopologyZone]
}

func (n *Node) pressureKey() string {
	if n.DiskPressure {
		return pressureIndex
	}
	return ""
}
