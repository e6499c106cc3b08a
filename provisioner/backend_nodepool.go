package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/ptr"
)

// BackendNodePool holds whole nodes by setting the replicas of the user's static Karpenter NodePool, Spec.NodePool,
// to its busy nodes plus the count.
const BackendNodePool Backend = "nodePool"

type nodePoolBackend struct {
	nodePoolAPI
	// states maps a NodePool's name to its *nodePoolState.
	states sync.Map
}

// nodePoolState is what a NodePool's objects cannot tell.
type nodePoolState struct {
	// shrinking is held while nodes are tainted and released.
	shrinking sync.Mutex
	// surplus lasts while there are more replicas than wanted, and unfollowed while the nodes are not as many as the replicas.
	surplus, unfollowed period

	mu sync.Mutex
	// target is the latest, which a shrink that is under way must respect.
	target Target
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

// replicas is what the NodePool should have, and why.
func (s *nodePoolState) replicas(busy int) (replicas int, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(busy, ptr.Deref(s.target.InUse, busy)+s.target.Count), s.target.Reason
}

// shrinkIsDue lets a node that has just become free wait a moment for the next pod, unless no spare node is wanted.
func (s *nodePoolState) shrinkIsDue(at *clock, surplusSince time.Time, count int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !surplusSince.IsZero() && (count == 0 || at.lasted(surplusSince, surplusWait)) && at.reached(s.retryAt)
}

// render adds nothing, since the NodePool is the user's.
func (b *nodePoolBackend) render(*Objects, Owner, Spec, int) {}

func (b *nodePoolBackend) objects(spec Spec) []objectID {
	return []objectID{{kind: kindNodePool, name: spec.NodePool}}
}

// applyCount raises the replicas. Lowering them takes seconds, so it is left to the upkeep.
func (b *nodePoolBackend) applyCount(ctx context.Context, v *view, target Target) error {
	live, _ := b.usable(v.spec)
	if live == nil {
		return nil
	}
	state := b.state(live.Name)
	state.setTarget(target)
	want, _ := state.replicas(b.nodesOf(live.Name).busy)
	if want <= live.replicas && live.heldBy(b.r.options.Owner.manager(v.spec.Name)) {
		return nil
	}
	_, err := b.setReplicas(ctx, live, v.spec.Name, max(want, live.replicas), target.Reason)
	return err
}

func (b *nodePoolBackend) applyUpkeep(ctx context.Context, v *view, target Target) error {
	live, _ := b.usable(v.spec)
	if live == nil || !live.heldBy(b.r.options.Owner.manager(v.spec.Name)) {
		return nil
	}
	state := b.state(live.Name)
	state.mu.Lock()
	if state.target.Spec.Name == "" {
		state.target = target // ApplyCount has not run yet
	}
	state.mu.Unlock()

	state.shrinking.Lock()
	defer state.shrinking.Unlock()
	var kept bool
	var err error
	surplusSince := state.surplus.since(live.replicas > b.nodesOf(live.Name).busy+target.Count, v.now)
	if state.shrinkIsDue(&v.clock, surplusSince, target.Count) {
		kept, err = b.lowerReplicas(ctx, live.Name, v.spec.Name)
	}
	if kept {
		state.mu.Lock()
		state.retryAt = v.now.Add(surplusRetry)
		state.mu.Unlock()
	}
	return errors.Join(err, b.endShrink(ctx, live.Name))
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
	return max(cmp.Or(b.pools.Get(id.name), &nodePool{}).replicas-b.nodesOf(id.name).busy, 0)
}

// lower never raises the replicas. It also ends a shrink that is under way, and fails until it has.
func (b *nodePoolBackend) lower(ctx context.Context, held borrowed, count int, reason string) error {
	if err := b.problem(); err != nil {
		return fmt.Errorf("shrink NodePool %s: %w", held.name, err)
	}
	state := b.state(held.name)
	state.setTarget(Target{Count: count, Reason: reason})
	state.shrinking.Lock()
	defer state.shrinking.Unlock()
	_, err := b.lowerReplicas(ctx, held.name, held.pool)
	if err = errors.Join(err, b.endShrink(ctx, held.name)); err == nil && b.nodesOf(held.name).anyShrinking() {
		err = fmt.Errorf("shrink NodePool %s: Karpenter has not removed its spare nodes yet", held.name)
	}
	return err
}

// release leaves the NodePool at its busy nodes.
func (b *nodePoolBackend) release(ctx context.Context, held borrowed) error {
	if err := b.lower(ctx, held, 0, "the pool has left this NodePool"); err != nil {
		return err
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
	b.follow(spec.Name)
	return b.nodesOf(spec.NodePool).busy, b.problem() == nil
}
