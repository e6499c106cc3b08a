package provisioner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
)

const (
	kindNodePool  = "NodePool"
	labelNodePool = "karpenter.sh/nodepool"
)

var (
	karpenterAPI = schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
	nodePools    = karpenterAPI.WithResource("nodepools")
	nodeClaims   = karpenterAPI.WithResource("nodeclaims")
)

// A nodePool is what is kept of a Karpenter NodePool.
type nodePool struct {
	metav1.ObjectMeta
	// replicas and limit, the most nodes, are noReplicas if they are not set.
	replicas, limit int
	managers        []string
}

func trimNodePool(live *unstructured.Unstructured) *nodePool {
	trimmed := &nodePool{ObjectMeta: cluster.Identity(live), replicas: noReplicas, limit: noReplicas, managers: replicaManagers(live)}
	if replicas, set, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); set {
		trimmed.replicas = int(replicas)
	}
	written, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "limits", "nodes")
	if limit, err := resource.ParseQuantity(fmt.Sprint(written)); err == nil {
		trimmed.limit = int(limit.Value())
	}
	return trimmed
}

// A nodeClaim is a node that Karpenter has bought. Node is "" until that has registered.
type nodeClaim struct {
	metav1.ObjectMeta
	pool, node string
}

// nodePoolAPI reads NodePools and their nodes, and writes their replicas.
type nodePoolAPI struct {
	r      *Reconciler
	pools  *watch.Cache[*nodePool]
	claims *watch.Cache[*nodeClaim]

	watching sync.Once
	// searched is set once it is known which NodePools an earlier process left behind.
	searched atomic.Bool
}

func (a *nodePoolAPI) attach(r *Reconciler) {
	a.r = r
	wake := func() { r.wake(r.poolsWhere(func(h *history) bool { return h.backend == BackendNodePool })...) }
	source := func(served schema.GroupVersionResource) cache.ListerWatcher {
		if r.options.Dynamic == nil {
			return &cache.ListWatch{} // never run
		}
		return watch.From(r.options.Dynamic.Resource(served), r.options.Dynamic)
	}
	a.pools = watch.New(watch.Options[*unstructured.Unstructured, *nodePool]{
		Resource: "NodePools", Source: source(nodePools), Example: &unstructured.Unstructured{}, Trim: trimNodePool, StateChanged: wake,
		Changed: func(before, after *nodePool) {
			if pool := a.poolOf(before); pool != "" && after != nil && after.holder() == "" && after.replicas != before.replicas {
				r.noteReset(pool, strings.Join(after.managers, " and "))
			}
			r.wake(a.poolOf(before), a.poolOf(after))
			wake()
		},
	})
	a.claims = watch.New(watch.Options[*unstructured.Unstructured, *nodeClaim]{
		Resource: "NodeClaims", Source: source(nodeClaims), Example: &unstructured.Unstructured{}, StateChanged: wake,
		Group: func(c *nodeClaim) string { return c.pool }, Changed: func(_, _ *nodeClaim) { wake() },
		Trim: func(live *unstructured.Unstructured) *nodeClaim {
			node, _, _ := unstructured.NestedString(live.Object, "status", "nodeName")
			return &nodeClaim{cluster.Identity(live), live.GetLabels()[labelNodePool], node}
		},
	})
}

// start looks once for NodePools that an earlier process kept. A cluster that has none is not watched until a pool needs it.
func (a *nodePoolAPI) start(ctx context.Context, r *Reconciler) {
	go func() {
		// It fails only when ctx ends. A search that keeps failing must not hold up the pools of other backends.
		_ = wait.PollUntilContextCancel(ctx, watch.ReconnectEvery, true, func(ctx context.Context) (bool, error) {
			done := a.search(ctx)
			if !a.searched.Swap(true) {
				r.wakeAll()
			}
			return done, nil
		})
		for _, live := range a.pools.All() {
			r.wake(a.poolOf(live))
		}
	}()
}

func (a *nodePoolAPI) search(ctx context.Context) (done bool) {
	if a.r.options.Dynamic == nil {
		return true
	}
	// Anyone may ask this, so a cluster without Karpenter refuses no request.
	if _, err := a.r.options.Client.Discovery().ServerResourcesForGroupVersion(karpenterAPI.String()); err != nil {
		return apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
	}
	list, err := a.r.options.Dynamic.Resource(nodePools).List(ctx, metav1.ListOptions{})
	if err != nil {
		return apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
	}
	if slices.ContainsFunc(list.Items, func(live unstructured.Unstructured) bool { return a.poolOf(trimNodePool(&live)) != "" }) {
		a.watchAll()
		cache.WaitForCacheSync(ctx.Done(), func() bool { return !errors.Is(a.problem(), watch.ErrLoading) })
	}
	return true
}

func (a *nodePoolAPI) collections(*scope) ([]*collection, error) {
	if !a.searched.Load() {
		return nil, watch.ErrLoading
	}
	return nil, nil
}

func (a *nodePoolAPI) watchAll() {
	if a.r.options.Dynamic != nil {
		a.watching.Do(func() {
			go a.r.runLater(a.pools.Run)
			go a.r.runLater(a.claims.Run)
			a.r.cluster.Pods.Want(roomOnNodes, metav1.NamespaceAll)
		})
	}
}

// follow has a pool woken whenever a node becomes busy or free.
func (a *nodePoolAPI) follow(pool string) {
	a.watchAll()
	busy := func(n *cluster.Node) (nodeRow, bool) { return nodeRow{}, a.r.cluster.IsBusy(n.Name) }
	a.r.readTable(tableKey{pool, whetherBusy}, measured{}, busy, func(*nodeTable) {})
}

func (a *nodePoolAPI) problem() error {
	if a.r.options.Dynamic == nil {
		return errNoDynamic
	}
	return watch.FirstProblem(a.pools.Problem(), a.claims.Problem(), a.r.cluster.Pods.Problem(metav1.NamespaceAll), a.r.cluster.Nodes.Problem())
}

// poolNodes are the nodes of a NodePool, without those that Karpenter is removing.
type poolNodes struct {
	// claims includes the nodes that are on their way.
	claims, busy int
	all, empty   []*cluster.Node
}

func (a *nodePoolAPI) nodesOf(name string) (c poolNodes) {
	for _, claim := range a.claims.List(name) {
		if claim.DeletionTimestamp != nil {
			continue
		}
		c.claims++
		n := a.r.cluster.Nodes.Get(claim.node)
		if n == nil {
			continue
		}
		c.all = append(c.all, n)
		if a.r.cluster.IsBusy(n.Name) {
			c.busy++
		} else {
			c.empty = append(c.empty, n)
		}
	}
	return c
}
