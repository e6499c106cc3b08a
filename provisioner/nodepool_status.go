package provisioner

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
)

// karpenterGrace is how long Karpenter gets to follow a change of the replicas.
const karpenterGrace = time.Minute

var noKarpenter = condition.BackendNotInstalled.With("the cluster has no Karpenter NodePools")

// NodePoolStatus is the state of a pool's Karpenter NodePool.
type NodePoolStatus struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
	// BusyNodes run a pod that is neither a DaemonSet's nor static.
	BusyNodes int `json:"busyNodes"`
}

// usable gives the pool's NodePool, or else its problem. While the NodePools are loading, it gives neither.
func (b *nodePoolBackend) usable(spec Spec) (*nodePool, condition.Problem) {
	b.follow(spec.Name)
	switch err := b.problem(); {
	case errors.Is(err, watch.ErrLoading):
		return nil, condition.Problem{}
	case apierrors.IsNotFound(err):
		return nil, noKarpenter
	case apierrors.IsForbidden(err):
		return nil, condition.BackendForbidden.With(err.Error())
	case err != nil:
		return nil, condition.BackendUnavailable.With(err.Error())
	}
	live := b.pools.Get(spec.NodePool)
	if problem := live.problem(b.r.options.Owner, spec); problem.Found() {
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

func (b *nodePoolBackend) inspect(ctx context.Context, options Options, spec Spec, _ *Objects, found *Inspection) error {
	list, err := options.Dynamic.Resource(nodePools).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + spec.NodePool})
	if apierrors.IsNotFound(err) {
		found.Backend = noKarpenter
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

func (b *nodePoolBackend) observe(v *view, status *Status) (map[string]int, []nodeTiming) {
	live, problem := b.usable(v.spec)
	if live == nil {
		problem.AddTo(&status.Conditions)
		status.Known = problem.Found()
		return nil, nil
	}
	nodes, room := b.nodesOf(live.Name), map[*cluster.Node]int{}
	for _, n := range nodes.empty {
		room[n] = 1
	}
	status.NodePool = &NodePoolStatus{Name: live.Name, Replicas: live.replicas, BusyNodes: nodes.busy}
	status.Spare, status.WarmIsEstimate = spareRoom(room, len(room)), false
	warmByZone, timings := v.observeRoom(room, status)
	b.explain(v, status, live, nodes)
	return warmByZone, timings
}

func (b *nodePoolBackend) explain(v *view, status *Status, live *nodePool, nodes poolNodes) {
	state, surplus := b.state(live.Name), live.replicas-nodes.busy-status.DesiredPods
	surplusSince := state.surplus.since(surplus > 0, v.now)
	if state.shrinkIsDue(&v.clock, surplusSince, status.DesiredPods) {
		v.recheck(v.now.Add(surplusRetry)) // the shrink may have to keep the nodes, and then nothing else brings another call
	}
	limited := live.limit != noReplicas && live.limit < live.replicas && nodes.claims >= live.limit
	short := fmt.Sprintf("%d of %d spare nodes are warm: ", status.Warm, status.DesiredPods)
	switch {
	case v.lasted(state.unfollowed.since(nodes.claims != live.replicas && !limited, v.now), karpenterGrace):
		status.raise(condition.BackendNoController, fmt.Sprintf(
			"NodePool %s has %d replicas and %d nodes: check that Karpenter runs, with the feature gate StaticCapacity", live.Name, live.replicas, nodes.claims))
		v.history.timings.nothingLaunching()
	case v.lasted(surplusSince, karpenterGrace):
		status.raise(condition.SurplusNodes, fmt.Sprintf(
			"%d spare nodes are kept, because finished or static pods remain on them, and Karpenter might remove a busy node in their place", surplus))
	case status.Warm >= status.DesiredPods:
	case limited:
		status.raise(condition.ShortQuota, short+fmt.Sprintf("NodePool %s is limited to %d nodes", live.Name, live.limit))
		v.history.timings.nothingLaunching()
	case len(nodes.empty) < status.DesiredPods:
		status.raise(condition.ShortLaunching, short+"Karpenter is launching nodes")
	}
}
