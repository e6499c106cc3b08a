package provisioner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

const (
	// taintShrinking keeps pods off a NodePool's empty nodes while Karpenter chooses which of them to remove.
	taintShrinking = annotationPrefix + "shrinking"
	// taintSettling is how long the scheduler gets to see a taint, and to finish the bindings that it had begun.
	taintSettling = time.Second
	// surplusWait is how long a node that has become free is kept for the next pod.
	surplusWait = 5 * time.Second
	// removalWait is how long one call waits for Karpenter to choose. The taints stay until it has.
	removalWait = 10 * time.Second
	// surplusRetry is how often nodes with finished pods are looked at again. The watch does not show those pods.
	surplusRetry = 15 * time.Second
)

func (n *node) isShrinking() bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == taintShrinking })
}

// shrink lowers the replicas without an eviction. Karpenter removes empty nodes first, but which of them is its choice,
// and it drains a pod that has just landed. So every empty node is tainted before the write, until Karpenter has chosen.
// All that is under way is in the cluster, so the next call ends what this one could not.
func (b *nodePoolBackend) shrink(ctx context.Context, name, pool string, due bool) error {
	state := b.state(name)
	state.shrinking.Lock()
	defer state.shrinking.Unlock()
	var err error
	if due {
		err = b.lowerReplicas(ctx, name, pool)
	}
	if !slices.ContainsFunc(b.census(name).nodes, (*node).isShrinking) {
		return err
	}
	var nodes census
	chosen := b.await(ctx, removalWait, func() bool {
		live := b.pools.Get(name)
		if nodes = b.census(name); live == nil || nodes.claims <= live.replicas {
			return true
		}
		_ = b.setTaints(ctx, nodes.empty, true) // for nodes that have become empty since; the next poll tries again
		return false
	})
	if chosen && b.problem() == nil {
		err = errors.Join(err, b.setTaints(ctx, nodes.nodes, false))
	}
	return err
}

func (b *nodePoolBackend) lowerReplicas(ctx context.Context, name, pool string) error {
	state := b.state(name)
	// The first round only asks whether tainting is worth it.
	for round := range 4 {
		live, nodes := b.pools.Get(name), b.census(name)
		if live == nil || state.replicas(nodes.busy) >= live.replicas {
			return nil
		}
		busy, least, err := b.leastReplicas(ctx, nodes)
		if err != nil {
			return err
		}
		wanted := state.replicas(busy)
		want := max(wanted, least)
		state.mu.Lock()
		reason := state.target.Reason
		if want > wanted {
			state.retryAt = time.Now().Add(surplusRetry)
		}
		state.mu.Unlock()
		if want >= live.replicas {
			return nil
		}
		if round > 0 && !slices.ContainsFunc(nodes.empty, func(n *node) bool { return !n.isShrinking() }) {
			if written, err := b.setReplicas(ctx, live, pool, want, reason); written || err != nil {
				return err
			}
		}
		if err := b.setTaints(ctx, nodes.empty, true); err != nil {
			return err
		}
		if b.await(ctx, taintSettling, func() bool { return false }); ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil // the nodes keep changing, and each change brings another call
}

// leastReplicas asks the API server, since a cache may lack a pod that has just landed.
// To Karpenter a node with a finished or static pod is not empty, and ranks with the busy ones. So it has to stay while any is busy.
func (b *nodePoolBackend) leastReplicas(ctx context.Context, nodes census) (busy, least int, err error) {
	var landed, occupied atomic.Int64
	var readers errgroup.Group
	readers.SetLimit(parallelRequests)
	for _, n := range nodes.empty {
		readers.Go(func() error {
			pods, err := b.r.options.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name})
			if err != nil {
				return fmt.Errorf("list the pods of node %s: %w", n.Name, err)
			}
			if slices.ContainsFunc(pods.Items, keepsNodeBusy) {
				landed.Add(1)
			} else if slices.ContainsFunc(pods.Items, keepsNodeOccupied) {
				occupied.Add(1)
			}
			return nil
		})
	}
	err = readers.Wait()
	if busy = nodes.busy + int(landed.Load()); busy > 0 {
		least = busy + int(occupied.Load())
	}
	return busy, least, err
}

func keepsNodeBusy(p corev1.Pod) bool {
	return !isOverhead(&p) && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
}

func keepsNodeOccupied(p corev1.Pod) bool {
	controller := metav1.GetControllerOfNoCopy(&p)
	return controller == nil || controller.Kind != kindDaemonSet || p.Annotations["karpenter.sh/do-not-disrupt"] != ""
}

// setTaints returns once the cache shows its writes.
func (b *nodePoolBackend) setTaints(ctx context.Context, nodes []*node, on bool) error {
	client := b.r.options.Client.CoreV1().Nodes()
	var writers errgroup.Group
	writers.SetLimit(parallelRequests)
	for _, n := range nodes {
		if n.isShrinking() == on {
			continue
		}
		writers.Go(func() error {
			err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				live := b.r.nodes.Get(n.Name)
				if live == nil || live.isShrinking() == on {
					return nil
				}
				taints := slices.DeleteFunc(slices.Clone(live.Spec.Taints), func(t corev1.Taint) bool { return t.Key == taintShrinking })
				if on {
					taints = append(taints, corev1.Taint{Key: taintShrinking, Effect: corev1.TaintEffectNoSchedule})
				}
				encoded, _ := json.Marshal(taints) // taints always encode
				patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"taints":%s}}`, live.ResourceVersion, encoded)
				_, err := client.Patch(ctx, n.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
				return err
			})
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("set the taints of node %s: %w", n.Name, err)
			}
			b.await(ctx, time.Second, func() bool {
				live := b.r.nodes.Get(n.Name)
				return live == nil || live.isShrinking() == on
			})
			return nil
		})
	}
	return writers.Wait()
}
