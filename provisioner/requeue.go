package provisioner

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/cluster"
)

const (
	roleRequeue = "requeue"
	// No kubelet sees a pod on a node that does not exist, and Kubernetes collects one that is left behind.
	noSuchNode = "forewarm-no-such-node"
)

// requeueWaitingPods makes the scheduler look again at pods with the hard affinity, once a full node is marked ready.
//
// The scheduler turns such a pod away for lack of room before it asks about affinity, so a new label does not wake it,
// and it would wait five minutes. The deletion of any bound pod does wake it.
func (c *imageCache) requeueWaitingPods(ctx context.Context, daemonSet *object) {
	marked := c.history.newlyMarked(c.pods)
	if !slices.ContainsFunc(c.placeholders, func(p *cluster.Pod) bool { return marked[p.Node] }) {
		return
	}
	pods := c.r.options.Client.CoreV1().Pods(c.spec.Namespace)
	created, err := pods.Create(ctx, requeuePod(c.r.options.Owner, c.spec), metav1.CreateOptions{FieldManager: fieldManager})
	if err == nil {
		err = pods.Delete(ctx, created.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &created.UID}})
	}
	if err != nil {
		c.r.record(daemonSet, corev1.EventTypeWarning, "RequeueFailed",
			"Pods with the hard affinity may wait up to five minutes for the scheduler: "+err.Error())
	}
}

func requeuePod(owner Owner, spec Spec) *corev1.Pod {
	template := baseTemplate(owner, spec, roleRequeue, corev1.PodSpec{})
	pod := &corev1.Pod{ObjectMeta: owner.meta(""), Spec: template.Spec}
	pod.GenerateName, pod.Labels, pod.Annotations = spec.cacheName()+"-requeue-", template.Labels, template.Annotations
	pod.Spec.NodeName = noSuchNode
	pod.Spec.Containers = []corev1.Container{restrictedContainer(pauseContainer, cmp.Or(spec.PauseImage, defaultPauseImage), sized(spec.Cache.Resources))}
	return pod
}

// newlyMarked gives the nodes whose cache pod has become ready since the last call. The first call finds none.
func (h *history) newlyMarked(cachePods []*cluster.Pod) map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	ready, nodes := map[types.UID]bool{}, map[string]bool{}
	for _, p := range cachePods {
		if labelledReady(p) && p.Bound {
			ready[p.UID] = true
			nodes[p.Node] = h.marked != nil && !h.marked[p.UID]
		}
	}
	h.marked = ready
	return nodes
}
