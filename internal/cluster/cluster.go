// Package cluster is the daemon's one picture of the nodes and pods that exist. All that judges by them reads it.
package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/fit"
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
	reset := func() { p.tell(Listener.Reset) }
	p.Nodes = watch.New(watch.Options[*corev1.Node, *Node]{
		Resource: "nodes", Source: watch.From(client.CoreV1().Nodes(), client), Example: &corev1.Node{}, Trim: NodeOf,
		Indexes: map[string]func(*Node) string{pressureIndex: (*Node).pressureKey}, StateChanged: reset,
		Changed: func(before, after *Node) {
			if !before.SameAs(after) {
				p.tell(func(l Listener) { l.NodeChanged(before, after) })
			}
		},
	})
	p.Pods = newPods(client, poolOf, reset, func(before, after *Pod) {
		if !before.sameAs(after) {
			p.tell(func(l Listener) { l.PodChanged(before, after) })
		}
	})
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
	var requests []fit.Amounts
	for _, pod := range p.Pods.At(n.Name) {
		if pod.Occupies() && (counts == nil || counts(pod)) {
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
