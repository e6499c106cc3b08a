package provisioner

import (
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/forewarm/forewarm/internal/watch"
)

// karpenterGrace is how long Karpenter gets to follow a change of the replicas.
const karpenterGrace = time.Minute

// NodePoolStatus is the state of a pool's Karpenter NodePool.
type NodePoolStatus struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
	// BusyNodes run a pod that is neither a DaemonSet's nor static.
	BusyNodes int `json:"busyNodes"`
}

// usable gives the pool's NodePool, or else the reason and the cause for a condition.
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
		return nil, reasonNotOwned, fmt.Errorf("NodePool %s: its replicas are kept by %s, another pool or installation, so left alone; "+
			"if that one is gone, set the replicas once to another number with kubectl scale", spec.NodePool, live.holder())
	}
	return live, "", nil
}

func (b *nodePoolBackend) observe(v *view, status *Status) (map[string]int, []nodeTiming) {
	live, reason, err := b.usable(v.spec)
	switch {
	case errors.Is(err, watch.ErrLoading):
		status.Known = false
	case reason == reasonNotOwned:
		status.raise(ConditionNameConflict, reason, err.Error())
	case err != nil:
		status.raise(ConditionBackendUnavailable, reason, err.Error())
	}
	if live == nil {
		return nil, nil
	}
	nodes, room := b.nodesOf(live.Name), map[*node]int{}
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
		status.raise(ConditionBackendUnavailable, "NoController", fmt.Sprintf(
			"NodePool %s has %d replicas and %d nodes: check that Karpenter runs, with the feature gate StaticCapacity", live.Name, live.replicas, nodes.claims))
		v.history.timings.nothingLaunching()
	case v.lasted(surplusSince, karpenterGrace):
		status.raise(ConditionSurplusNodes, "NotEmpty", fmt.Sprintf(
			"%d spare nodes are kept, because finished or static pods remain on them, and Karpenter might remove a busy node in their place", surplus))
	case status.Warm >= status.DesiredPods:
	case limited:
		status.raise(ConditionShort, "Quota", short+fmt.Sprintf("NodePool %s is limited to %d nodes", live.Name, live.limit))
		v.history.timings.nothingLaunching()
	case len(nodes.empty) < status.DesiredPods:
		status.raise(ConditionShort, "Launching", short+"Karpenter is launching nodes")
	}
}
