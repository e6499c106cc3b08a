package provisioner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/forewarm/forewarm/internal/watch"
)

const (
	kindNodePool  = "NodePool"
	labelNodePool = "karpenter.sh/nodepool"
	// Only the replicas of a NodePool are written, so the name of their field manager is what records the pool that keeps them.
	managerPrefix = fieldManager + "/"
)

var karpenterAPI = schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}

// A nodePool is what is kept of a Karpenter NodePool.
type nodePool struct {
	metav1.ObjectMeta
	// replicas and limit, the most nodes, are noReplicas if they are not set.
	replicas, limit int
	managers        []string
}

func trimNodePool(live *unstructured.Unstructured) *nodePool {
	trimmed := &nodePool{ObjectMeta: identity(live), replicas: noReplicas, limit: noReplicas, managers: replicaManagers(live)}
	if replicas, set, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); set {
		trimmed.replicas = int(replicas)
	}
	written, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "limits", "nodes")
	if limit, err := strconv.Atoi(fmt.Sprint(written)); err == nil {
		trimmed.limit = limit
	}
	return trimmed
}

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
	wake := func() { r.wake(r.poolsOnNodes(false)...) }
	source := func(resource string) cache.ListerWatcher {
		if r.options.Dynamic == nil {
			return &cache.ListWatch{} // never run
		}
		return watch.From(r.options.Dynamic.Resource(karpenterAPI.WithResource(resource)), r.options.Dynamic)
	}
	a.pools = watch.New(watch.Options[*unstructured.Unstructured, *nodePool]{
		Resource: "NodePools", Source: source("nodepools"), Example: &unstructured.Unstructured{}, Trim: trimNodePool, StateChanged: wake,
		Changed: func(before, after *nodePool) {
			if pool := a.poolOf(before); pool != "" && after != nil && after.holder() == "" && after.replicas != before.replicas {
				r.noteReset(pool, strings.Join(after.managers, " and "))
			}
			r.wake(a.poolOf(before), a.poolOf(after))
			wake()
		},
	})
	a.claims = watch.New(watch.Options[*unstructured.Unstructured, *nodeClaim]{
		Resource: "NodeClaims", Source: source("nodeclaims"), Example: &unstructured.Unstructured{}, StateChanged: wake,
		Group: func(c *nodeClaim) string { return c.pool }, Changed: func(_, _ *nodeClaim) { wake() },
		Trim: func(live *unstructured.Unstructured) *nodeClaim {
			node, _, _ := unstructured.NestedString(live.Object, "status", "nodeName")
			return &nodeClaim{identity(live), live.GetLabels()[labelNodePool], node}
		},
	})
}

// manager tells installations apart by a digest, since a manager's name is short.
func (a *nodePoolAPI) manager(pool string) string {
	owner := a.r.options.Owner
	sum := sha256.Sum256([]byte(owner.Home + "/" + owner.instance()))
	return fmt.Sprintf("%s%s/%x", managerPrefix, pool, sum[:4])
}

// poolOf is "" unless a pool of this installation keeps the replicas. Live may be nil.
func (a *nodePoolAPI) poolOf(live *nodePool) string {
	if live == nil {
		return ""
	}
	if pool, _, _ := strings.Cut(strings.TrimPrefix(live.holder(), managerPrefix), "/"); live.heldBy(a.manager(pool)) {
		return pool
	}
	return ""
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
	list, err := a.r.options.Dynamic.Resource(karpenterAPI.WithResource("nodepools")).List(ctx, metav1.ListOptions{})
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
			a.r.watchOccupants.Do(func() { go a.r.runLater(a.r.occupants.Run) })
		})
	}
}

func (a *nodePoolAPI) problem() error {
	if a.r.options.Dynamic == nil {
		return errNoDynamic
	}
	return watch.FirstProblem(a.pools.Problem(), a.claims.Problem(), a.r.occupants.Problem(), a.r.nodes.Problem())
}

// A census counts a NodePool's nodes, and leaves out those that Karpenter is removing.
type census struct {
	// claims includes the nodes that are on their way.
	claims, busy int
	nodes, empty []*node
}

func (a *nodePoolAPI) census(name string) (c census) {
	for _, claim := range a.claims.List(name) {
		if claim.DeletionTimestamp != nil {
			continue
		}
		c.claims++
		n := a.r.nodes.Get(claim.node)
		if n == nil {
			continue
		}
		c.nodes = append(c.nodes, n)
		if slices.ContainsFunc(a.r.occupants.List(n.Name), func(o *occupant) bool { return !o.overhead }) {
			c.busy++
		} else {
			c.empty = append(c.empty, n)
		}
	}
	return c
}

// applySpec gives the NodePool's new resource version. It fails with a conflict unless that was at version.
// The scale subresource would need a narrower right, but a custom resource's takes no server-side apply.
func (a *nodePoolAPI) applySpec(ctx context.Context, name, version, manager, spec string) (string, error) {
	patch := fmt.Appendf(nil, `{"apiVersion":"karpenter.sh/v1","kind":"NodePool","metadata":{"name":%q,"resourceVersion":%q}%s}`, name, version, spec)
	answer, err := a.r.options.Dynamic.Resource(karpenterAPI.WithResource("nodepools")).Patch(
		ctx, name, types.ApplyPatchType, patch, metav1.PatchOptions{FieldManager: manager, Force: new(true)})
	if err != nil {
		return "", fmt.Errorf("scale NodePool %s: %w", name, err)
	}
	// The steps of a shrink read the cache, so it has to show each write.
	a.await(ctx, time.Second, func() bool {
		live := a.pools.Get(name)
		return live == nil || watch.Version(live) >= watch.Version(answer)
	})
	return answer.GetResourceVersion(), nil
}

func replicasField(replicas int) string { return fmt.Sprintf(`,"spec":{"replicas":%d}`, replicas) }

// setReplicas writes nothing if the NodePool has changed since it was seen, so a stale view cannot lower it by mistake.
func (a *nodePoolAPI) setReplicas(ctx context.Context, live *nodePool, pool string, replicas int, reason string) (written bool, err error) {
	_, err = a.applySpec(ctx, live.Name, live.ResourceVersion, a.manager(pool), replicasField(replicas))
	if lostRace(err) {
		return false, unlessWatched(a.pools.Watch, err)
	}
	if err == nil && replicas != live.replicas {
		about := &corev1.ObjectReference{APIVersion: karpenterAPI.String(), Kind: kindNodePool, Name: live.Name, UID: live.UID}
		about.Namespace = a.r.options.Owner.Home // or else the Event would go to "default", where the daemon may not write
		a.r.recordChange(pool, scaleChange{about, live.replicas, replicas, reason})
	}
	return err == nil, err
}

// disown takes the pool's name off the replicas. Another manager has to share them first, or they would be removed with it.
func (a *nodePoolAPI) disown(ctx context.Context, name, pool string) error {
	live := a.pools.Get(name)
	if live == nil {
		return nil
	}
	version, err := a.applySpec(ctx, name, live.ResourceVersion, fieldManager, replicasField(live.replicas))
	if err == nil {
		_, err = a.applySpec(ctx, name, version, a.manager(pool), "")
	}
	return err
}

// await polls the caches.
func (a *nodePoolAPI) await(ctx context.Context, limit time.Duration, done func() bool) bool {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, limit, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}
