package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/internal/watch"
)

// BackendNodePool holds whole nodes by setting the replicas of the user's static Karpenter NodePool, Spec.NodePool,
// to its busy nodes plus the count.
const BackendNodePool Backend = "nodePool"

// karpenterGrace is how long Karpenter gets to follow a change of the replicas.
const karpenterGrace = time.Minute

// NodePoolStatus is the state of a pool's Karpenter NodePool.
type NodePoolStatus struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
	// BusyNodes run a pod that is neither a DaemonSet's nor static.
	BusyNodes int `json:"busyNodes"`
}

type nodePoolBackend struct {
	nodePoolAPI
	// states maps a NodePool's name to its *nodePoolState.
	states sync.Map
}

// nodePoolState is what a NodePool's objects cannot tell.
type nodePoolState struct {
	// shrinking is held while nodes are tainted and released.
	shrinking sync.Mutex

	mu sync.Mutex
	// target is the latest, which a shrink that is under way must respect.
	target Target
	// These say since when there have been more replicas than wanted, and since when not as many nodes as replicas.
	surplusSince, unfollowedSince time.Time
	// retryAt is when to look again at a surplus that could not be released.
	retryAt time.Time
}

func (b *nodePoolBackend) state(name string) *nodePoolState {
	state, _ := b.states.LoadOrStore(name, &nodePoolState{})
	return state.(*nodePoolState)
}

func (s *nodePoolState) setTarget(target Target) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.target = target
}

// replicas is what the NodePool should have.
func (s *nodePoolState) replicas(busy int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(busy, ptr.Deref(s.target.BusyNodes, busy)+s.target.Count)
}

// since keeps one of the state's times at the start of a stretch that goes on, and at zero outside one.
func (s *nodePoolState) since(start *time.Time, lasts bool, now time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !lasts {
		*start = time.Time{}
	} else if start.IsZero() {
		*start = now
	}
	return *start
}

// render adds nothing, since the NodePool is the user's.
func (b *nodePoolBackend) render(*Objects, Owner, Spec, int) {}

func (b *nodePoolBackend) objects(spec Spec) []objectID {
	return []objectID{{kind: kindNodePool, name: spec.NodePool}}
}

// applyCount raises the replicas. Lowering them takes seconds, so it is left to the upkeep.
func (b *nodePoolBackend) applyCount(ctx context.Context, v *view, target Target) error {
	live, _, _ := b.usable(v.spec)
	if live == nil {
		return nil
	}
	state := b.state(live.Name)
	state.setTarget(target)
	want := state.replicas(b.census(live.Name).busy)
	if want <= live.replicas && live.heldBy(b.manager(v.spec.Name)) {
		return nil
	}
	_, err := b.setReplicas(ctx, live, v.spec.Name, max(want, live.replicas), target.Reason)
	return err
}

func (b *nodePoolBackend) applyUpkeep(ctx context.Context, v *view, target Target) error {
	live, _, _ := b.usable(v.spec)
	if live == nil || !live.heldBy(b.manager(v.spec.Name)) {
		return nil
	}
	state := b.state(live.Name)
	state.mu.Lock()
	if state.target.Spec.Name == "" {
		state.target = target // ApplyCount has not run yet
	}
	state.mu.Unlock()
	return b.shrink(ctx, live.Name, v.spec.Name, b.isDue(v, live, target.Count))
}

// isDue lets a node that has just become free wait a moment for the next pod, unless no spare node is wanted.
func (b *nodePoolBackend) isDue(v *view, live *nodePool, count int) bool {
	state := b.state(live.Name)
	surplus := state.since(&state.surplusSince, live.replicas > b.census(live.Name).busy+count, v.now)
	state.mu.Lock()
	defer state.mu.Unlock()
	return !surplus.IsZero() && (count == 0 || v.reached(surplus.Add(surplusWait))) && v.reached(v.now.Add(time.Until(state.retryAt)))
}

// usable gives the pool's NodePool, or else a reason for BackendUnavailable and its cause.
func (b *nodePoolBackend) usable(spec Spec) (live *nodePool, reason string, err error) {
	b.watchAll()
	switch err := b.problem(); {
	case apierrors.IsNotFound(err):
		return nil, "NotInstalled", errors.New("the cluster has no Karpenter NodePools")
	case apierrors.IsForbidden(err):
		return nil, "Forbidden", err
	case err != nil:
		return nil, "Unusable", err
	}
	switch live = b.pools.Get(spec.NodePool); {
	case live == nil || live.DeletionTimestamp != nil:
		return nil, "NotFound", fmt.Errorf("NodePool %s does not exist", spec.NodePool)
	case live.replicas == noReplicas:
		return nil, "NotStatic", fmt.Errorf("NodePool %s has no spec.replicas, which cannot be added: create it anew with replicas: 0", spec.NodePool)
	case live.holder() != "" && !live.heldBy(b.manager(spec.Name)):
		return nil, "", fmt.Errorf("NodePool %s: its replicas are kept by %s, another pool or installation, so left alone; "+
			"if that one is gone, set the replicas once to another number with kubectl scale", spec.NodePool, live.holder())
	}
	return live, "", nil
}

func (b *nodePoolBackend) observe(v *view, status *Status) (map[string]int, []warmUp) {
	live, reason, err := b.usable(v.spec)
	switch {
	case errors.Is(err, watch.ErrLoading):
		status.Known = false
	case err != nil && reason == "":
		status.raise(ConditionNameConflict, "NotOwned", err.Error())
	case err != nil:
		status.raise(ConditionBackendUnavailable, reason, err.Error())
	}
	if live == nil {
		return nil, nil
	}
	nodes, room := b.census(live.Name), map[*node]int{}
	for _, n := range nodes.empty {
		room[n] = 1
	}
	status.NodePool = &NodePoolStatus{Name: live.Name, Replicas: live.replicas, BusyNodes: nodes.busy}
	paid := spareRoom(room, len(room))
	warmByZone, warmUps := v.observeRoom(room, status)
	status.Spare, status.WarmIsEstimate = paid, false
	b.explain(v, status, live, nodes)
	return warmByZone, warmUps
}

func (b *nodePoolBackend) explain(v *view, status *Status, live *nodePool, nodes census) {
	state := b.state(live.Name)
	b.isDue(v, live, status.DesiredPods) // for the time of the next shrink
	limited := live.limit >= 0 && live.limit < live.replicas && nodes.claims >= live.limit
	unfollowed := state.since(&state.unfollowedSince, nodes.claims != live.replicas && !limited, v.now)
	surplus := state.since(&state.surplusSince, live.replicas > nodes.busy+status.DesiredPods, v.now)
	short := fmt.Sprintf("%d of %d spare nodes are warm: ", status.Warm, status.DesiredPods)
	switch {
	case !unfollowed.IsZero() && v.reached(unfollowed.Add(karpenterGrace)):
		status.raise(ConditionBackendUnavailable, "NoController", fmt.Sprintf(
			"NodePool %s has %d replicas and %d nodes: check that Karpenter runs, with the feature gate StaticCapacity", live.Name, live.replicas, nodes.claims))
		v.history.warmUps.fromRoom(nil, 0, v.now)
	case !surplus.IsZero() && v.reached(surplus.Add(karpenterGrace)):
		status.raise(ConditionSurplusNodes, "NotEmpty", fmt.Sprintf(
			"%d spare nodes are kept, because finished or static pods remain on them, and Karpenter might remove a busy node in their place",
			live.replicas-nodes.busy-status.DesiredPods))
	case status.Warm >= status.DesiredPods:
	case limited:
		status.raise(ConditionShort, "Quota", short+fmt.Sprintf("NodePool %s is limited to %d nodes", live.Name, live.limit))
		v.history.warmUps.fromRoom(nil, 0, v.now)
	case len(nodes.empty) < status.DesiredPods:
		status.raise(ConditionShort, "Launching", short+"Karpenter is launching nodes")
	}
}

func (b *nodePoolBackend) borrowed() (all []borrowed) {
	for _, live := range b.pools.All() {
		if pool := b.poolOf(live); pool != "" && live.DeletionTimestamp == nil {
			all = append(all, borrowed{objectID{kind: kindNodePool, name: live.Name}, pool})
		}
	}
	return all
}

func (b *nodePoolBackend) count(id objectID) int {
	return max(cmp.Or(b.pools.Get(id.name), &nodePool{}).replicas-b.census(id.name).busy, 0)
}

// lower never raises the replicas.
func (b *nodePoolBackend) lower(ctx context.Context, held borrowed, count int, reason string) error {
	if err := b.problem(); err != nil {
		return fmt.Errorf("shrink NodePool %s: %w", held.name, err)
	}
	b.state(held.name).setTarget(Target{Count: count, Reason: reason})
	return b.shrink(ctx, held.name, held.pool, true)
}

// release leaves the NodePool at its busy nodes.
func (b *nodePoolBackend) release(ctx context.Context, held borrowed) error {
	if err := b.lower(ctx, held, 0, "the pool has left this NodePool"); err != nil {
		return err
	}
	if slices.ContainsFunc(b.census(held.name).nodes, (*node).isShrinking) {
		return fmt.Errorf("release NodePool %s: Karpenter has not removed its spare nodes yet", held.name)
	}
	return b.disown(ctx, held.name, held.pool)
}

// BusyNodes counts the nodes of a pool's NodePool that run real pods, which is what the floor of such a pool counts.
// It is not known while they cannot be seen, or for another backend.
func (r *Reconciler) BusyNodes(spec Spec) (busy int, known bool) {
	b, isNodePool := r.backends[spec.Backend.index()].(*nodePoolBackend)
	if !isNodePool {
		return 0, false
	}
	r.track(spec)
	b.watchAll()
	return b.census(spec.NodePool).busy, b.problem() == nil
}
