// Package cluster is the daemon's one picture of the nodes and pods that exist. All that judges by them reads it.
package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/internal/wait"
)

// A Picture is safe for concurrent use. Nothing that it gives may be changed.
type Picture struct {
	Nodes *watch.Cache[*Node]
	Pods  *Pods

	listeners []Listener
}

// A Listener hears of changes once the picture shows them, from several goroutines. It must not block.
// Before is nil for a new object, and after for a deleted one.
type Listener interface {
	NodeChanged(before, after *Node)
	PodChanged(before, after *Pod)
	// Reset is called when a watch has loaded, failed or recovered. Anything may have changed.
	Reset()
}

// New returns a picture that is empty until Start. PoolOf names the pool that made a pod, or gives "".
func New(client kubernetes.Interface, poolOf func(*corev1.Pod) string) *Picture {
	p := &Picture{}
	p.Nodes = watch.New(watch.Options[*corev1.Node, *Node]{
		Resource: "nodes", Source: watch.From(client.CoreV1().Nodes(), client), Example: &corev1.Node{}, Trim: NodeOf,
		Indexes: map[string]func(*Node) string{pressureIndex: (*Node).pressureKey}, StateChanged: func() { p.tell(Listener.Reset) },
		Changed: func(before, after *Node) {
			if !before.SameAs(after) {
				p.tell(func(l Listener) { l.NodeChanged(before, after) })
			}
		},
	})
	p.Pods = &Pods{client: client, poolOf: poolOf, picture: p, wanted: map[string][]string{}, caches: map[string]*watch.Cache[*Pod]{}}
	return p
}

// Start watches the cluster until ctx ends. It does not block.
func (p *Picture) Start(ctx context.Context) {
	go p.Nodes.Run(ctx)
	go p.Pods.start(ctx)
}

// Listen comes before Start.
func (p *Picture) Listen(l Listener) { p.listeners = append(p.listeners, l) }

func (p *Picture) tell(news func(Listener)) {
	for _, l := range p.listeners {
		news(l)
	}
}

// UnderDiskPressure gives those nodes, in no order.
func (p *Picture) UnderDiskPressure() []*Node { return p.Nodes.Indexed(pressureIndex, pressureIndex) }

// Free is what a node has left beside its pods, or beside those for which counts is true. It needs the pods of all namespaces.
func (p *Picture) Free(n *Node, counts func(*Pod) bool) fit.Amounts {
	return FreeBeside(n, slices.DeleteFunc(p.Pods.At(n.Name), func(pod *Pod) bool { return counts != nil && !counts(pod) }))
}

// FreeBeside is what a node has left beside those of the pods that take up room.
func FreeBeside(n *Node, pods []*Pod) fit.Amounts {
	requests := make([]fit.Amounts, 0, len(pods))
	for _, pod := range pods {
		if pod.Occupies() {
			requests = append(requests, pod.Requests)
		}
	}
	return fit.Free(n.Allocatable, requests...)
}

// IsBusy reports whether a node runs a pod that did not come with it. It needs the pods of all namespaces.
func (p *Picture) IsBusy(node string) bool {
	return slices.ContainsFunc(p.Pods.At(node), (*Pod).KeepsNodeBusy)
}

// Identity is the metadata that every cached object keeps.
func Identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: object.GetName(), Namespace: object.GetNamespace(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		CreationTimestamp: object.GetCreationTimestamp(), DeletionTimestamp: object.GetDeletionTimestamp(),
	}
}

// TaintDisrupted is on a node that Karpenter is replacing or removing.
const TaintDisrupted = "karpenter.sh/disrupted"

// LabelNodePool is on each of Karpenter's nodes.
const LabelNodePool = "karpenter.sh/nodepool"

// A VirtualKind is a kind of node with no machine behind it. It runs no DaemonSet's pod, and room on it is never short.
type VirtualKind struct{ Label, Value, Taint string }

// VirtualKinds are Fargate's nodes and virtual-kubelet's.
var VirtualKinds = []VirtualKind{
	{"eks.amazonaws.com/compute-type", "fargate", "eks.amazonaws.com/compute-type"},
	{"type", "virtual-kubelet", "virtual-kubelet.io/provider"},
}

// TaintShrinking keeps pods off a NodePool's empty nodes while Karpenter chooses which of them to remove.
const TaintShrinking = "forewarm.io/shrinking"

// removalTaints mark a node that an autoscaler is about to remove, or the cloud to take back. Tolerating one does not keep the node.
var removalTaints = []string{
	"ToBeDeletedByClusterAutoscaler", TaintDisrupted, TaintShrinking, corev1.TaintNodeOutOfService, "node.cloudprovider.kubernetes.io/shutdown",
	"cloud.google.com/impending-node-termination", "aws-node-termination-handler/spot-itn", "aws-node-termination-handler/asg-lifecycle-termination",
}

// pressureIndex has one key, its own name, for the nodes that are under disk pressure.
const pressureIndex = "disk-pressure"

// A Node keeps only its labels, its taints and its cordon of the API's object.
type Node struct {
	corev1.Node
	Allocatable fit.Amounts
	// Usable means Ready, not cordoned, not being removed and not virtual.
	Usable       bool
	DiskPressure bool
	// DoNotDisrupt is Karpenter's annotation of that name.
	DoNotDisrupt bool
	// ReadyAt is when the node last became Ready.
	ReadyAt time.Time
	// images are those that its status lists, which by default are the 50 largest.
	images []unique.Handle[string]
}

// NodeOf trims a node.
func NodeOf(live *corev1.Node) *Node {
	n := &Node{Node: corev1.Node{ObjectMeta: Identity(live)}, Allocatable: fit.AmountsOf(live.Status.Allocatable)}
	n.Labels, n.Spec.Taints, n.Spec.Unschedulable = live.Labels, live.Spec.Taints, live.Spec.Unschedulable
	n.DoNotDisrupt = live.Annotations[DoNotDisrupt] == "true"
	for _, image := range live.Status.Images {
		for _, name := range image.Names {
			n.images = append(n.images, unique.Make(name))
		}
	}
	var ready bool
	for _, c := range live.Status.Conditions {
		n.DiskPressure = n.DiskPressure || c.Type == corev1.NodeDiskPressure && c.Status == corev1.ConditionTrue
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			ready, n.ReadyAt = true, cmp.Or(c.LastTransitionTime.Time, live.CreationTimestamp.Time)
		}
	}
	leaving := slices.ContainsFunc(live.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(removalTaints, t.Key) })
	n.Usable = ready && !leaving && !live.Spec.Unschedulable && live.DeletionTimestamp == nil && !n.IsVirtual()
	return n
}

// SameAs is true across a heartbeat. Either node may be nil.
func (n *Node) SameAs(other *Node) bool {
	return n != nil && other != nil && n.UID == other.UID && n.Usable == other.Usable && n.DiskPressure == other.DiskPressure && n.DoNotDisrupt == other.DoNotDisrupt &&
		n.ReadyAt.Equal(other.ReadyAt) && maps.Equal(n.Labels, other.Labels) && slices.Equal(n.Allocatable, other.Allocatable) &&
		equality.Semantic.DeepEqual(n.Spec.Taints, other.Spec.Taints)
}

// IsUsable is false for a node that is not in the cluster.
func (n *Node) IsUsable() bool { return n != nil && n.Usable }

// IsVirtual is false for a node that is not in the cluster.
func (n *Node) IsVirtual() bool {
	return n != nil && slices.ContainsFunc(VirtualKinds, func(kind VirtualKind) bool { return n.Labels[kind.Label] == kind.Value })
}

// Takes reports whether a pod could go to the node now, if it had room.
func (n *Node) Takes(pod fit.Pod) bool { return n.IsUsable() && pod.Suits(&n.Node) }

// HasImage is false if that is not known, and for a node that is not in the cluster.
func (n *Node) HasImage(image string) bool {
	return n != nil && slices.ContainsFunc(n.images, func(name unique.Handle[string]) bool { return wait.SameImage(name.Value(), image) })
}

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
