package provisioner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/forewarm/forewarm/internal/cluster"
)

const (
	// taintSettling is how long the scheduler gets to see a taint, and to finish the bindings that it had begun.
	taintSettling = time.Second
	// surplusWait is how long a node that has become free is kept for the next pod.
	surplusWait = 5 * time.Second
	// removalWait is how long one call waits for Karpenter to choose. The taints stay until it has.
	removalWait = 10 * time.Second
	// surplusRetry is how often nodes that could not be removed are tried again.
	surplusRetry = 15 * time.Second
	// shrinkRounds is how often one call counts the empty nodes anew.
	shrinkRounds = 5
)

var (
	shrinkingTaint = corev1.Taint{Key: cluster.TaintShrinking, Effect: corev1.TaintEffectNoSchedule}
	// spareTaint has pods fill the busy nodes first. The scheduler prefers an empty node, so each small pod would have another one bought.
	spareTaint = corev1.Taint{Key: "forewarm.io/spare", Effect: corev1.TaintEffectPreferNoSchedule}
)

func hasTaint(n *cluster.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key })
}

func isShrinking(n *cluster.Node) bool { return hasTaint(n, shrinkingTaint) }

// markSpare puts spareTaint on a NodePool's empty nodes, and takes it off the others.
func (a *nodePoolAPI) markSpare(ctx context.Context, name string) error {
	nodes := a.nodesOf(name)
	busy := slices.DeleteFunc(nodes.all, func(n *cluster.Node) bool { return slices.Contains(nodes.empty, n) })
	return errors.Join(a.setTaints(ctx, nodes.empty, spareTaint, true), a.setTaints(ctx, busy, spareTaint, false))
}

func (c poolNodes) anyShrinking() bool { return slices.ContainsFunc(c.all, isShrinking) }

// lowerReplicas evicts no pod. Karpenter removes empty nodes first, but which of them is its choice, and it drains a pod
// that has just landed. So every empty node is tainted before the write, and stays so until endShrink.
// It reports whether some spare nodes have to be kept.
func (a *nodePoolAPI) lowerReplicas(ctx context.Context, name, pool string) (kept bool, err error) {
	state := a.state(name)
	// The first round only asks whether tainting is worth it.
	for round := range shrinkRounds {
		live, nodes := a.pools.Get(name), a.nodesOf(name)
		if wanted, _ := state.replicas(nodes.busy); live == nil || wanted >= live.replicas {
			return false, nil
		}
		busy, occupied, err := a.recount(ctx, nodes)
		if err != nil {
			return false, err
		}
		wanted, reason := state.replicas(busy)
		if wanted >= live.replicas {
			return false, nil
		}
		if round > 0 && !slices.ContainsFunc(nodes.empty, func(n *cluster.Node) bool { return !isShrinking(n) }) {
			// Karpenter might take a busy node in place of an occupied one, so those are removed by name. The next round lowers the replicas.
			least := busy + len(occupied)
			if kept = least > wanted; !kept || a.removeNodes(ctx, name, occupied[:least-wanted]) != nil {
				if written, err := a.setReplicas(ctx, live, pool, min(max(wanted, least), live.replicas), reason); written || err != nil {
					return kept && written, err
				}
			}
			kept = false
		}
		if err := a.setTaints(ctx, nodes.empty, shrinkingTaint, true); err != nil {
			return false, err
		}
		select {
		case <-time.After(taintSettling):
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
	return kept, nil // the nodes keep changing, and each change brings another call
}

// endShrink takes the taints off once Karpenter has chosen its nodes. It goes by the cluster alone, so any later call can do it.
func (a *nodePoolAPI) endShrink(ctx context.Context, name string) error {
	nodes := a.nodesOf(name)
	if !nodes.anyShrinking() {
		return nil
	}
	chosen := await(ctx, removalWait, func() bool {
		live := a.pools.Get(name)
		if nodes = a.nodesOf(name); live == nil || nodes.claims <= live.replicas {
			return true
		}
		_ = a.setTaints(ctx, nodes.empty, shrinkingTaint, true) // for nodes that have become empty since; the next poll tries again
		return false
	})
	if !chosen || a.problem() != nil {
		return nil
	}
	return a.setTaints(ctx, nodes.all, shrinkingTaint, false)
}

// recount asks the API server, since a cache may lack a pod that has just landed.
// To Karpenter a node with a finished or static pod is not empty, and ranks with the busy ones. While any is busy, such nodes are named as occupied.
func (a *nodePoolAPI) recount(ctx context.Context, nodes poolNodes) (busy int, occupied []string, err error) {
	var mu sync.Mutex
	busy = nodes.busy
	err = inParallel(nodes.empty, func(n *cluster.Node) error {
		pods, err := a.r.options.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err != nil:
			return fmt.Errorf("list the pods of node %s: %w", n.Name, err)
		case slices.ContainsFunc(pods.Items, keepsNodeBusy):
			busy++
		case slices.ContainsFunc(pods.Items, keepsNodeOccupied):
			occupied = append(occupied, n.Name)
		}
		return nil
	})
	if busy == 0 {
		occupied = nil
	}
	return busy, occupied, err
}

// removeNodes deletes their NodeClaims. Karpenter replaces each at once, with an empty one that lower replicas then remove first.
func (a *nodePoolAPI) removeNodes(ctx context.Context, name string, nodes []string) error {
	chosen := slices.DeleteFunc(a.claims.List(name), func(c *nodeClaim) bool { return c.DeletionTimestamp != nil || !slices.Contains(nodes, c.node) })
	return inParallel(chosen, func(c *nodeClaim) error {
		err := a.r.options.Dynamic.Resource(nodeClaims).Delete(ctx, c.Name, *metav1.NewPreconditionDeleteOptions(string(c.UID)))
		if err != nil && !lostRace(err) {
			return err
		}
		a.claims.Deleted(c)
		return nil
	})
}

func keepsNodeBusy(p corev1.Pod) bool { return cluster.PodOf(&p, "").KeepsNodeBusy() }

func keepsNodeOccupied(p corev1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(&p)
	return controller == nil || controller.Kind != kindDaemonSet || p.Annotations[cluster.DoNotDisrupt] != ""
}

// setTaints returns once the cache shows its writes.
func (a *nodePoolAPI) setTaints(ctx context.Context, nodes []*cluster.Node, taint corev1.Taint, on bool) error {
	isSet := func(live *cluster.Node) bool { return live == nil || hasTaint(live, taint) == on }
	return inParallel(slices.DeleteFunc(slices.Clone(nodes), isSet), func(n *cluster.Node) error {
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			live := a.r.cluster.Nodes.Get(n.Name)
			if isSet(live) {
				return nil
			}
			taints := slices.DeleteFunc(slices.Clone(live.Spec.Taints), func(t corev1.Taint) bool { return t.Key == taint.Key })
			if on {
				taints = append(taints, taint)
			}
			encoded, _ := json.Marshal(taints) // taints always encode
			patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"taints":%s}}`, live.ResourceVersion, encoded)
			_, err := a.r.options.Client.CoreV1().Nodes().Patch(ctx, n.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
			return err
		})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("set the taints of node %s: %w", n.Name, err)
		}
		await(ctx, time.Second, func() bool { return isSet(a.r.cluster.Nodes.Get(n.Name)) })
		return nil
	})
}
