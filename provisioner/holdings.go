package provisioner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/fit"
)

// Holdings are all the capacity that exists under a pool's name, whatever the pool's definition now says.
type Holdings struct {
	// Known is false while some of it may be out of sight.
	Known bool
	// SeesAllPods is false under narrow rights. No node is then known to be there for placeholders alone.
	SeesAllPods bool
	// Count is the one that the pool's objects have, and Spare what has come of it.
	Count int
	Spare []Spare
	// Taken is when real pods took each of a NodePool's busy nodes.
	Taken []time.Time
	// Template is the size that the pool's objects give their next placeholder. It is nil if there is none.
	Template fit.Amounts
	// Slices is how many placeholders a backend on every node has while it is on.
	Slices int
	// HasDeadline is set if Kubernetes would remove the placeholders once no daemon looks after them.
	HasDeadline bool
	// Namespaces are those that have placeholders, in order.
	Namespaces []string
}

// Spare is one placeholder, or its worth of the free room that another backend keeps.
type Spare struct {
	// NodeName is empty while a placeholder waits for a node. Node is nil then, and once that node has gone.
	NodeName string
	Node     *cluster.Node
	// Requests are as admission left them.
	Requests fit.Amounts
	// Part is its part of a node that is there for placeholders alone. It is zero if real pods keep the node too.
	Part float64
	// For free room, Created and Bound are when its node joined. PartSince is the last known change of Part.
	Created, Bound, PartSince time.Time
}

// Holdings reads only caches. Of spec it needs no more than the name, so it also answers for a pool that nothing defines.
// HeldIn are the Namespaces of the last answer. There, placeholders count even if the namespace is no longer among those watched.
func (r *Reconciler) Holdings(spec Spec, heldIn []string) Holdings {
	held := Holdings{Known: r.cluster.Nodes.Problem() == nil, SeesAllPods: r.cluster.Pods.Problem(metav1.NamespaceAll) == nil}
	held.Count, _ = r.Count(spec.Name)
	for namespace, s := range r.scopes {
		if err := s.problem(); err != nil && (!apierrors.IsForbidden(err) || namespace == "" || slices.Contains(heldIn, namespace)) {
			held.Known = false
		}
	}
	if r.scopeOf(spec.Namespace) == nil && !held.SeesAllPods && slices.Contains(heldIn, spec.Namespace) {
		held.Known = false
	}
	for _, p := range r.placeholdersOf(spec.Name, heldIn) {
		spare := Spare{Requests: p.Requests, Created: p.CreationTimestamp.Time}
		if p.Bound {
			spare.NodeName, spare.Node, spare.Bound = p.Node, r.cluster.Nodes.Get(p.Node), cmp.Or(p.BoundAt, spare.Created)
		}
		if held.Spare = append(held.Spare, spare); !slices.Contains(held.Namespaces, p.Namespace) {
			held.Namespaces = append(held.Namespaces, p.Namespace)
		}
	}
	slices.Sort(held.Namespaces)
	r.addObjects(&held, spec.Name)
	r.shareNodes(&held)
	for _, live := range r.nodePools.keptBy(spec.Name) {
		r.nodePools.addSpare(&held, live.Name, spec.Name)
	}
	if spec.Backend.Traits().OnEveryNode {
		held.Slices = r.nodesToSlice(spec)
	}
	// In order, so that every replica adds up the prices in the same way.
	slices.SortFunc(held.Spare, func(a, b Spare) int { return cmp.Or(cmp.Compare(a.NodeName, b.NodeName), a.Created.Compare(b.Created)) })
	return held
}

func isPlaceholder(p *cluster.Pod) bool {
	return p != nil && p.Own != nil && (roleOf(p) == RolePlaceholder || p.Released) && !p.Finished() && p.DeletionTimestamp == nil
}

// isReal is true of a pod that would keep its node if Forewarm were not there.
func isReal(p *cluster.Pod) bool { return p != nil && p.Own == nil && p.KeepsNodeBusy() }

// placeholdersOf leaves out those of a daemon in another namespace, which carry the same labels.
// A released one may have any labels, so it counts only where the pool has its object, or had placeholders.
func (r *Reconciler) placeholdersOf(pool string, heldIn []string) (pods []*cluster.Pod) {
	caches := []*watch.Cache[*cluster.Pod]{r.cluster.Pods.In(metav1.NamespaceAll)}
	if !caches[0].Loaded() {
		caches = nil
		for namespace := range r.scopes {
			caches = append(caches, r.cluster.Pods.In(namespace))
		}
	}
	name := objectName(pool)
	for _, c := range slices.Compact(caches) {
		if pods = append(pods, c.List(pool)...); name != namePrefix+pool {
			pods = append(pods, slices.DeleteFunc(c.List(name[len(namePrefix):]), func(p *cluster.Pod) bool { return !p.Released })...)
		}
	}
	isOurs := map[string]bool{}
	for _, s := range r.scopes {
		for _, o := range s.objects(stem(name)) {
			if o.Name == name && (o.otherHome || !o.isForeign()) {
				isOurs[o.Namespace] = !o.otherHome && o.pool == pool
			}
		}
	}
	return slices.DeleteFunc(pods, func(p *cluster.Pod) bool {
		ours, known := isOurs[p.Namespace]
		return !isPlaceholder(p) || known && !ours || !known && (p.Released || r.scopeOf(p.Namespace) == nil) && !slices.Contains(heldIn, p.Namespace)
	})
}

// removeReleased deletes the placeholders that no count governs any more. Their ReplicaSet has already replaced them.
func (r *Reconciler) removeReleased(ctx context.Context, pool string) error {
	released := slices.DeleteFunc(r.placeholdersOf(pool, nil), func(p *cluster.Pod) bool { return !p.Released })
	return r.removePods(ctx, released)
}

// addObjects notes what the pool's objects say, and adds the free room that its CapacityBuffer keeps.
func (r *Reconciler) addObjects(held *Holdings, pool string) {
	var templates []fit.Amounts
	var shape *fit.Pod
	var count int
	for _, o := range r.owned(pool) {
		if held.HasDeadline = held.HasDeadline || o.deadlineRef() != nil; o.template != nil {
			templates = append(templates, o.template.Requests)
		}
		switch o.in.Kind {
		case kindBuffer:
			count += max(o.state.replicas, 0)
		case kindPodTemplate:
			shape = o.template
		}
	}
	_, held.Template = fit.Extremes(templates)
	kept := map[string]fit.Amounts{}
	if count > 0 && shape != nil {
		r.cluster.Pods.Want(roomOnNodes, metav1.NamespaceAll)
		held.Known = held.Known && held.SeesAllPods
		for _, n := range r.roomFor(pool, *shape, count) {
			joined := n.CreationTimestamp.Time
			held.Spare = append(held.Spare, Spare{NodeName: n.Name, Node: n, Requests: shape.Requests, Created: joined, Bound: joined})
			kept[n.Name] = kept[n.Name].Plus(shape.Requests)
		}
	}
	for _, node := range r.buffered.set(pool, kept) {
		r.wakeTenants(node, pool)
	}
}

// roomFor gives the node of each of up to count placeholders that would fit. It takes the newest nodes, which were bought for them.
func (r *Reconciler) roomFor(pool string, shape fit.Pod, count int) (nodes []*cluster.Node) {
	r.readTable(tableKey{pool, whatIsHeld}, measured{placeholder: shape}, r.freeRoomFor(shape), func(table *nodeTable) {
		for _, rows := range table.zones {
			for i, enough := 0, len(nodes)+count; i < len(rows) && len(nodes) < enough; i++ {
				nodes = append(nodes, slices.Repeat([]*cluster.Node{rows[i].node}, min(rows[i].count, count))...)
			}
		}
	})
	slices.SortFunc(nodes, newestFirst)
	return nodes[:min(count, len(nodes))]
}

// nodesToSlice counts the nodes that a DaemonSet of the pool's placeholders would run on, cordoned ones too.
func (r *Reconciler) nodesToSlice(spec Spec) (nodes int) {
	shape := spec.Placeholder()
	repels := func(taint corev1.Taint) bool { return !strings.HasPrefix(taint.Key, "node.kubernetes.io/") }
	measure := func(n *cluster.Node) (nodeRow, bool) {
		return nodeRow{}, shape.Selects(&n.Node) && !slices.ContainsFunc(shape.Untolerated(n.Spec.Taints...), repels)
	}
	r.readTable(tableKey{spec.Name, whetherSliced}, measured{placeholder: shape}, measure, func(table *nodeTable) { nodes = len(table.rows) })
	return nodes
}

// weightOn is how much of a node a placeholder takes. One that requests next to nothing still answers for a node that it has to itself.
func weightOn(n *cluster.Node, requests fit.Amounts) float64 {
	return max(fit.Ratio(requests, n.Allocatable), 1e-9)
}

// shareNodes divides each node that no real pod keeps among the placeholders of all pools on it.
func (r *Reconciler) shareNodes(held *Holdings) {
	type tenancy struct {
		weight               float64
		lastPlaced, realFrom time.Time
	}
	nodes := map[*cluster.Node]tenancy{}
	for i := range held.Spare {
		spare := &held.Spare[i]
		if spare.Node == nil || !held.SeesAllPods {
			continue
		}
		t, known := nodes[spare.Node]
		if !known {
			for _, room := range r.buffered.on(spare.NodeName) {
				t.weight += weightOn(spare.Node, room)
			}
			for _, p := range r.cluster.Pods.At(spare.NodeName) {
				if isPlaceholder(p) && p.Bound {
					if t.weight += weightOn(spare.Node, p.Requests); p.BoundAt.After(t.lastPlaced) {
						t.lastPlaced = p.BoundAt
					}
				}
			}
			t.realFrom = r.takenAt(spare.NodeName)
			nodes[spare.Node] = t
		}
		if spare.PartSince = cmp.Or(t.realFrom, t.lastPlaced); t.realFrom.IsZero() {
			own := weightOn(spare.Node, spare.Requests)
			spare.Part = own / max(t.weight, own)
		}
	}
}

// takenAt is when the oldest real pod on a node came, or zero if there is none.
func (r *Reconciler) takenAt(node string) (at time.Time) {
	for _, p := range r.cluster.Pods.At(node) {
		if isReal(p) && (at.IsZero() || p.CreationTimestamp.Time.Before(at)) {
			at = p.CreationTimestamp.Time
		}
	}
	return at
}

// wakeTenants wakes the pools that hold room on a node, except one.
func (r *Reconciler) wakeTenants(node, except string) {
	pools := slices.Collect(maps.Keys(r.buffered.on(node)))
	for _, p := range r.cluster.Pods.At(node) {
		if isPlaceholder(p) && !slices.Contains(pools, p.Pool) {
			pools = append(pools, p.Pool)
		}
	}
	r.wake(slices.DeleteFunc(pools, func(pool string) bool { return pool == except })...)
}

// tenantChanged wakes the pools whose part of a node a pod has changed, by coming or by going.
func (r *Reconciler) tenantChanged(before, after *cluster.Pod) {
	onNode := func(p *cluster.Pod) bool { return isReal(p) || isPlaceholder(p) && p.Bound }
	if onNode(before) && onNode(after) && before.Node == after.Node {
		return
	}
	for _, p := range []*cluster.Pod{before, after} {
		// A pod that is older than this one keeps the node in any case.
		if !onNode(p) {
			continue
		}
		if at := r.takenAt(p.Node); at.IsZero() || isReal(p) && !at.Before(p.CreationTimestamp.Time) {
			r.wakeTenants(p.Node, "")
		}
	}
}
