package provisioner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
)

// BackendNodePool holds whole nodes by setting the replicas of the user's static Karpenter NodePool, Spec.NodePool,
// to its busy nodes plus the count.
const BackendNodePool Backend = "nodePool"

type nodePoolBackend struct{}

// nodePoolState is what a NodePool's objects cannot tell.
type nodePoolState struct {
	// shrinking is held while nodes are tainted and released.
	shrinking sync.Mutex
	// surplus lasts while there are more replicas than wanted, and unfollowed while the nodes are not as many as the replicas.
	surplus, unfollowed period
	repairs             repairs

	// target is the latest, which a shrink that is under way must respect.
	target atomic.Pointer[Target]
	// retryAt is when to look again at a surplus that could not be released.
	retryAt atomic.Pointer[time.Time]
}

func (a *nodePoolAPI) state(name string) *nodePoolState {
	state, _ := a.states.LoadOrStore(name, &nodePoolState{})
	return state.(*nodePoolState)
}

// replicas is what the NodePool should have, and why.
func (s *nodePoolState) replicas(busy int) (replicas int, reason string) {
	target := s.target.Load()
	return max(busy, ptr.Deref(target.InUse, busy)+target.Count), target.Reason
}

// shrinkIsDue lets a node that has just become free wait a moment for the next pod, unless no spare node is wanted.
func (s *nodePoolState) shrinkIsDue(at *clock, surplusSince time.Time, count int) bool {
	return !surplusSince.IsZero() && (count == 0 || at.lasted(surplusSince, surplusWait)) && at.reached(ptr.Deref(s.retryAt.Load(), time.Time{}))
}

// render adds nothing, since the NodePool is the user's.
func (nodePoolBackend) render(*Objects, Owner, Spec, int) {}

func (nodePoolBackend) objects(spec Spec) []objectID { return []objectID{nodePoolID(spec.NodePool)} }

func nodePoolID(name string) objectID { return objectID{kind: kindNodePool, name: name} }

// applyCount raises the replicas. Lowering them takes seconds, so it is left to the upkeep.
func (nodePoolBackend) applyCount(ctx context.Context, v *view, target Target) error {
	a := v.r.nodePools
	live, _ := a.usable(v.spec)
	if live == nil {
		return nil
	}
	state := a.state(live.Name)
	state.target.Store(&target)
	want, _ := state.replicas(a.nodesOf(live.Name).busy)
	if want <= live.replicas && live.heldBy(a.r.options.Owner.manager(v.spec.Name)) {
		return nil
	}
	_, err := a.setReplicas(ctx, live, v.spec.Name, max(want, live.replicas), target.Reason)
	return err
}

func (nodePoolBackend) applyUpkeep(ctx context.Context, v *view, target Target) error {
	a := v.r.nodePools
	live, _ := a.usable(v.spec)
	if live == nil || !live.heldBy(a.r.options.Owner.manager(v.spec.Name)) {
		return nil
	}
	state := a.state(live.Name)
	if last := state.target.Load(); last == nil || last.Spec.Name == "" {
		state.target.CompareAndSwap(last, &target) // ApplyCount has not run yet
	}

	state.shrinking.Lock()
	defer state.shrinking.Unlock()
	var kept bool
	var err error
	tended := errors.Join(a.markSpare(ctx, live.Name), a.repair(ctx, v, live.Name))
	surplusSince := state.surplus.since(live.replicas > a.nodesOf(live.Name).busy+target.Count, v.now)
	if state.shrinkIsDue(&v.clock, surplusSince, target.Count) {
		kept, err = a.lowerReplicas(ctx, live.Name, v.spec.Name)
	}
	if kept {
		state.retryAt.Store(new(v.now.Add(surplusRetry)))
	}
	return errors.Join(tended, err, a.endShrink(ctx, live.Name))
}

// dueForRepair gives the spare nodes that have stopped serving. It leaves out those that are booting, going already, or to be left alone.
func (a *nodePoolAPI) dueForRepair(v *view, name string) []badRoom {
	var bad []badRoom
	for _, n := range a.nodesOf(name).empty {
		if !n.Usable && n.Labels[labelInitialized] == "true" && !n.DoNotDisrupt && !isShrinking(n) && !hasTaint(n, corev1.Taint{Key: cluster.TaintDisrupted}) {
			bad = append(bad, badRoom{node: n.Name, created: n.CreationTimestamp.Time, lost: true})
		}
	}
	return a.state(name).repairs.due(&v.clock, bad)
}

// repair removes such nodes, since Karpenter counts them among the replicas for good.
func (a *nodePoolAPI) repair(ctx context.Context, v *view, name string) error {
	due := a.dueForRepair(v, name)
	if len(due) == 0 {
		return nil
	}
	var nodes []string
	for _, room := range due {
		nodes = append(nodes, room.node)
	}
	a.state(name).repairs.note(due, v.now)
	return a.removeNodes(ctx, name, nodes)
}

// addSpare counts each empty node whole.
func (a *nodePoolAPI) addSpare(held *Holdings, name, pool string) {
	a.follow(pool)
	held.Known = held.Known && a.problem() == nil
	nodes := a.nodesOf(name)
	for _, n := range nodes.all {
		if joined := n.CreationTimestamp.Time; slices.Contains(nodes.empty, n) {
			held.Spare = append(held.Spare, Spare{NodeName: n.Name, Node: n, Requests: n.Allocatable, Part: 1, Created: joined, Bound: joined})
		} else {
			held.Taken = append(held.Taken, a.r.takenAt(n.Name))
		}
	}
}

// lower never raises the replicas. It also ends a shrink that is under way, and fails until it has.
func (a *nodePoolAPI) lower(ctx context.Context, name, pool string, count int, reason string) error {
	if err := a.problem(); err != nil {
		return fmt.Errorf("shrink NodePool %s: %w", name, err)
	}
	state := a.state(name)
	state.target.Store(&Target{Count: count, Reason: reason})
	state.shrinking.Lock()
	defer state.shrinking.Unlock()
	_, err := a.lowerReplicas(ctx, name, pool)
	if err = errors.Join(err, a.endShrink(ctx, name), a.markSpare(ctx, name)); err == nil && a.nodesOf(name).anyShrinking() {
		err = fmt.Errorf("shrink NodePool %s: Karpenter has not removed its spare nodes yet", name)
	}
	return err
}

// release leaves a pool's NodePools at their busy nodes, except one that it still wants.
func (a *nodePoolAPI) release(ctx context.Context, pool string, wanted ...objectID) error {
	var errs []error
	for _, live := range a.keptBy(pool) {
		if !slices.Contains(wanted, nodePoolID(live.Name)) {
			errs = append(errs, a.leave(ctx, live.Name, pool))
		}
	}
	return errors.Join(errs...)
}

func (a *nodePoolAPI) leave(ctx context.Context, name, pool string) error {
	if err := a.lower(ctx, name, pool, 0, "the pool has left this NodePool"); err != nil {
		return err
	}
	if err := a.setTaints(ctx, a.nodesOf(name).all, spareTaint, false); err != nil {
		return err
	}
	return a.disown(ctx, name, pool)
}

// ShrinksInSteps reports whether a pool has an object that needs further calls of Scale after its count has fallen.
func (r *Reconciler) ShrinksInSteps(pool string) bool { return len(r.nodePools.keptBy(pool)) > 0 }

// BusyNodes counts a pool's nodes that run real pods. It is not known while they cannot be seen, or unless the pool has a NodePool.
func (r *Reconciler) BusyNodes(spec Spec) (busy int, known bool) {
	r.track(spec)
	if spec.Backend != BackendNodePool {
		return 0, false
	}
	r.nodePools.follow(spec.Name)
	return r.nodePools.nodesOf(spec.NodePool).busy, r.nodePools.problem() == nil
}

// karpenterGrace is how long Karpenter gets to follow a change of the replicas.
const karpenterGrace = time.Minute

var errNoKarpenter = errors.New("the cluster has no Karpenter NodePools")

// NodePoolStatus is the state of a pool's Karpenter NodePool.
type NodePoolStatus struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
	// BusyNodes run a pod that is neither a DaemonSet's nor static.
	BusyNodes int `json:"busyNodes"`
}

// usable gives the pool's NodePool, or else its problem. While the NodePools are loading, it gives neither.
func (a *nodePoolAPI) usable(spec Spec) (*nodePool, condition.Problem) {
	a.follow(spec.Name)
	switch err := a.problem(); {
	case errors.Is(err, watch.ErrLoading):
		return nil, condition.Problem{}
	case apierrors.IsNotFound(err):
		return nil, backendProblem(errNoKarpenter)
	case err != nil:
		return nil, backendProblem(err)
	}
	live := a.pools.Get(spec.NodePool)
	if problem := live.problem(a.r.options.Owner, spec); problem.Found() {
		return nil, problem
	}
	return live, condition.Problem{}
}

// problem says why a pool cannot use its NodePool, which is nil if it is missing.
func (p *nodePool) problem(owner Owner, spec Spec) condition.Problem {
	switch {
	case p == nil || p.DeletionTimestamp != nil:
		return condition.BackendNotFound.With("NodePool " + spec.NodePool + " does not exist")
	case p.replicas == noReplicas:
		return condition.BackendNotStatic.With("NodePool " + spec.NodePool + " has no spec.replicas, which cannot be added: create it anew with replicas: 0")
	case p.holder() != "" && !p.heldBy(owner.manager(spec.Name)):
		return condition.NameConflict.With(fmt.Sprintf("NodePool %s: its replicas are kept by %s, another pool or installation, so left alone; "+
			"if that one is gone, set the replicas once to another number with kubectl scale", spec.NodePool, p.holder()))
	}
	return condition.Problem{}
}

func (nodePoolBackend) inspect(ctx context.Context, options Options, spec Spec, _ *Objects, found *Inspection) error {
	list, err := options.Dynamic.Resource(nodePools).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + spec.NodePool})
	if apierrors.IsNotFound(err) {
		found.Backend = backendProblem(errNoKarpenter)
		return nil
	} else if err != nil {
		return err
	}
	var live *nodePool
	if len(list.Items) > 0 {
		live = trimNodePool(&list.Items[0])
	}
	if found.Backend = live.problem(options.Owner, spec); !found.Backend.Found() {
		found.Borrowed = &list.Items[0]
		if live.limit != noReplicas {
			found.MostNodes = &live.limit
		}
	}
	return nil
}

func (nodePoolBackend) observe(v *view, status *Status) (map[string]int, []nodeTiming) {
	a := v.r.nodePools
	live, problem := a.usable(v.spec)
	if live == nil {
		problem.AddTo(&status.Conditions)
		status.Known = problem.Found()
		return nil, nil
	}
	nodes, room := a.nodesOf(live.Name), map[*cluster.Node]int{}
	for _, n := range nodes.empty {
		if n.Labels[labelInitialized] == "true" {
			room[n] = 1
		}
	}
	status.NodePool = &NodePoolStatus{Name: live.Name, Replicas: live.replicas, BusyNodes: nodes.busy}
	status.WarmIsEstimate = false
	warmByZone, timings := v.observeRoom(room, status)
	a.explain(v, status, live, nodes)
	a.dueForRepair(v, live.Name) // for the time of the next one
	return warmByZone, timings
}

func (a *nodePoolAPI) explain(v *view, status *Status, live *nodePool, nodes poolNodes) {
	state, surplus := a.state(live.Name), live.replicas-nodes.busy-status.DesiredPods
	surplusSince := state.surplus.since(surplus > 0, v.now)
	if state.shrinkIsDue(&v.clock, surplusSince, status.DesiredPods) {
		v.recheck(v.now.Add(surplusRetry)) // the shrink may have to keep the nodes, and then nothing else brings another call
	}
	limited := live.limit != noReplicas && live.limit < live.replicas && nodes.claims >= live.limit
	short := fmt.Sprintf("%d of %d spare nodes are warm: ", status.Warm, status.DesiredPods)
	switch {
	case v.lasted(state.unfollowed.since((nodes.claims < live.replicas || nodes.claims-nodes.drifted > live.replicas) && !limited, v.now), karpenterGrace):
		status.raise(condition.BackendNoController, fmt.Sprintf(
			"NodePool %s has %d replicas and %d nodes: check that Karpenter runs, with the feature gate StaticCapacity", live.Name, live.replicas, nodes.claims))
		v.history.timings.nothingLaunching()
	case v.lasted(surplusSince, karpenterGrace):
		status.raise(condition.SurplusNodes, fmt.Sprintf(
			"%d spare nodes are kept, because finished or static pods remain on them, and their NodeClaims could not be deleted", surplus))
	case status.Warm >= status.DesiredPods:
	case limited:
		status.raise(condition.ShortQuota, short+fmt.Sprintf("NodePool %s is limited to %d nodes", live.Name, live.limit))
		v.history.timings.nothingLaunching()
	case len(nodes.empty) < status.DesiredPods || slices.ContainsFunc(nodes.empty, func(n *cluster.Node) bool { return n.Labels[labelInitialized] != "true" }):
		status.raise(condition.ShortLaunching, short+"Karpenter is launching nodes")
	case slices.ContainsFunc(nodes.empty, func(n *cluster.Node) bool { return !n.Usable }):
		status.raise(condition.ShortNodeUnavailable, short+"a node is not ready, is cordoned or is being removed")
	}
}
