package provisioner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
)

const (
	kindNodePool = "NodePool"
	// labelInitialized is set once a node has lost its startup taints and offers its devices.
	labelInitialized = "karpenter.sh/initialized"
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
	drifted    bool
}

// nodePoolAPI reads NodePools and their nodes, and writes their replicas. A NodePool is the user's, so it is released and never deleted.
type nodePoolAPI struct {
	r      *Reconciler
	pools  *watch.Cache[*nodePool]
	claims *watch.Cache[*nodeClaim]

	watching sync.Once
	// searched is set once it is known which NodePools an earlier process left behind.
	searched atomic.Bool
	// states maps a NodePool's name to its *nodePoolState.
	states sync.Map
}

func (r *Reconciler) newNodePoolAPI() *nodePoolAPI {
	a := &nodePoolAPI{r: r}
	wake := func() {
		r.wake(r.poolsWhere(func(h *history) bool { return h.backend == BackendNodePool })...)
		r.wake(a.pools.Groups()...) // whose definitions may be lost
	}
	source := func(served schema.GroupVersionResource) cache.ListerWatcher {
		if r.options.Dynamic == nil {
			return &cache.ListWatch{} // never run
		}
		return watch.From(r.options.Dynamic.Resource(served), r.options.Dynamic)
	}
	a.pools = watch.New(watch.Options[*unstructured.Unstructured, *nodePool]{
		Resource: "NodePools", Source: source(nodePools), Example: &unstructured.Unstructured{}, Trim: trimNodePool, Group: a.poolOf, StateChanged: wake,
		Changed: func(before, after *nodePool) {
			if pool := a.poolOf(before); pool != "" && after != nil && after.holder() == "" && after.replicas != before.replicas {
				r.noteReset(pool, strings.Join(after.managers, " and "))
			}
			r.wake(a.poolOf(before))
			wake()
		},
	})
	a.claims = watch.New(watch.Options[*unstructured.Unstructured, *nodeClaim]{
		Resource: "NodeClaims", Source: source(nodeClaims), Example: &unstructured.Unstructured{}, StateChanged: wake,
		Group: func(c *nodeClaim) string { return c.pool }, Changed: func(_, _ *nodeClaim) { wake() },
		Trim: func(live *unstructured.Unstructured) *nodeClaim {
			var claim struct {
				Status struct {
					NodeName   string             `json:"nodeName"`
					Conditions []metav1.Condition `json:"conditions"`
				} `json:"status"`
			}
			_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &claim) // a status in another form is as good as none
			return &nodeClaim{cluster.Identity(live), live.GetLabels()[cluster.LabelNodePool], claim.Status.NodeName, meta.IsStatusConditionTrue(claim.Status.Conditions, "Drifted")}
		},
	})
	return a
}

// keptBy gives the NodePools whose replicas a pool keeps.
func (a *nodePoolAPI) keptBy(pool string) []*nodePool { return a.pools.List(pool) }

// findLeftBehind looks once for NodePools that an earlier process kept. A cluster that has none is not watched until a pool needs it.
func (a *nodePoolAPI) findLeftBehind(ctx context.Context) {
	// It fails only when ctx ends. A search that keeps failing must not hold up the pools of other backends.
	_ = wait.PollUntilContextCancel(ctx, watch.ReconnectEvery, true, func(ctx context.Context) (bool, error) {
		done := a.search(ctx)
		if !a.searched.Swap(true) {
			a.r.wakeAll()
		}
		return done, nil
	})
	a.r.wake(a.pools.Groups()...)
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
	// drifted counts the claims that Karpenter is to replace. It launches each successor first.
	drifted    int
	all, empty []*cluster.Node
}

func (a *nodePoolAPI) nodesOf(name string) (c poolNodes) {
	for _, claim := range a.claims.List(name) {
		if claim.DeletionTimestamp != nil {
			continue
		}
		if c.claims++; claim.drifted {
			c.drifted++
		}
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

// Only the replicas of a NodePool are written, so the name of their field manager is what records the pool that keeps them.
const managerPrefix = fieldManager + "/"

// holder is the field manager of the pool that keeps the replicas, or "".
func (p *nodePool) holder() string {
	for _, manager := range p.managers {
		if strings.HasPrefix(manager, managerPrefix) {
			return manager
		}
	}
	return ""
}

func (p *nodePool) heldBy(manager string) bool { return p.holder() == manager }

// manager tells installations apart by a digest, since a manager's name is short.
func (o Owner) manager(pool string) string {
	sum := sha256.Sum256([]byte(o.Home + "/" + o.instance()))
	return fmt.Sprintf("%s%s/%x", managerPrefix, pool, sum[:4])
}

// poolOf is "" unless a pool of this installation keeps the replicas. Live may be nil, or on its way out.
func (a *nodePoolAPI) poolOf(live *nodePool) string {
	if live == nil || live.DeletionTimestamp != nil {
		return ""
	}
	if pool, _, _ := strings.Cut(strings.TrimPrefix(live.holder(), managerPrefix), "/"); live.heldBy(a.r.options.Owner.manager(pool)) {
		return pool
	}
	return ""
}

// applyReplicas gives the NodePool's new resource version. It fails with a conflict unless that was at version.
// With noReplicas, the manager gives up the field.
// The scale subresource would need a narrower right, but a custom resource's takes no server-side apply.
func (a *nodePoolAPI) applyReplicas(ctx context.Context, name, version, manager string, replicas int) (string, error) {
	want := &unstructured.Unstructured{}
	want.SetGroupVersionKind(karpenterAPI.WithKind(kindNodePool))
	want.SetName(name)
	want.SetResourceVersion(version)
	if replicas != noReplicas {
		want.Object["spec"] = map[string]any{"replicas": int64(replicas)}
	}
	answer, err := a.r.options.Dynamic.Resource(nodePools).Apply(ctx, name, want, metav1.ApplyOptions{FieldManager: manager, Force: true})
	if err != nil {
		return "", fmt.Errorf("scale NodePool %s: %w", name, err)
	}
	// The steps of a shrink read the cache, so it has to show each write.
	await(ctx, time.Second, func() bool {
		live := a.pools.Get(name)
		return live == nil || watch.Version(live) >= watch.Version(answer)
	})
	return answer.GetResourceVersion(), nil
}

// setReplicas writes nothing if the NodePool has changed since it was seen, so a stale view cannot lower it by mistake.
func (a *nodePoolAPI) setReplicas(ctx context.Context, live *nodePool, pool string, replicas int, reason string) (written bool, err error) {
	_, err = a.applyReplicas(ctx, live.Name, live.ResourceVersion, a.r.options.Owner.manager(pool), replicas)
	if err == nil && replicas != live.replicas {
		about := &corev1.ObjectReference{APIVersion: karpenterAPI.String(), Kind: kindNodePool, Name: live.Name, UID: live.UID}
		about.Namespace = a.r.options.Owner.Home // or else the Event would go to "default", where the daemon may not write
		a.r.recordChange(pool, scaleChange{about, live.replicas, replicas, reason})
	}
	return err == nil, unlessWatched(a.pools.Watch, err)
}

// disown takes the pool's name off the replicas. Another manager has to share them first, or they would be removed with it.
func (a *nodePoolAPI) disown(ctx context.Context, name, pool string) error {
	live := a.pools.Get(name)
	if live == nil {
		return nil
	}
	version, err := a.applyReplicas(ctx, name, live.ResourceVersion, fieldManager, live.replicas)
	if err == nil {
		_, err = a.applyReplicas(ctx, name, version, a.r.options.Owner.manager(pool), noReplicas)
	}
	return err
}

// await polls the caches.
func await(ctx context.Context, limit time.Duration, done func() bool) bool {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, limit, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}
