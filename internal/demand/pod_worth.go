package demand

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster/workload"
)

// realPod is all that is kept of a pod.
type realPod struct {
	metav1.ObjectMeta
	requests []podRequest
	counts   bool
	placed   bool
	// node is the one that the pod is on, or has preempted on.
	node string
	// waits is set for a pod that only the hard affinity may be keeping off a node. waitsFor is the pool that it names, if any.
	waits    bool
	waitsFor string
	start    podStart
}

type podRequest struct {
	resource corev1.ResourceName
	amount   float64
}

func trimPod(pod *corev1.Pod) *realPod {
	trimmed := &realPod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: pod.ResourceVersion},
		counts:     podCounts(pod),
		placed:     pod.Spec.NodeName != "",
		node:       cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName),
	}
	if !trimmed.counts {
		if trimmed.waitsFor, trimmed.waits = waitsForCache(pod); !trimmed.waits {
			return trimmed
		}
		trimmed.UID = pod.UID
	}
	trimmed.Labels, trimmed.start = pod.Labels, startOf(pod)
	for name, amount := range workload.Requests(pod.Spec) {
		trimmed.requests = append(trimmed.requests, podRequest{name, amount.AsApproximateFloat64()})
	}
	return trimmed
}

// podCounts leaves out the pods that bring no node of their own: placeholders have to bring it for them.
func podCounts(pod *corev1.Pod) bool {
	if ofDaemonSet(pod) {
		return false
	}
	if pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "" {
		return true
	}
	return len(pod.Spec.SchedulingGates) == 0 && !workload.HasHardAffinity(pod.Spec)
}

func ofDaemonSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// waitsForCache is for a pod that has no node. One that is gated, or that the scheduler has yet to try, is not waiting.
func waitsForCache(pod *corev1.Pod) (pool string, waits bool) {
	unschedulable := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
	if !unschedulable || ofDaemonSet(pod) || pod.DeletionTimestamp != nil {
		return "", false
	}
	return workload.HardAffinityPool(pod.Spec)
}

// podTolerance absorbs the rounding of floats: 0.3 holds three of 0.1, and thirty thirds are ten.
const podTolerance = 1e-9

// worth is 1/k for a pod of which k fit the profile, and the ratio for one that does not fit.
// Summing requests instead would ignore the room that such pods leave unusable.
func (p *realPod) worth(profile corev1.ResourceList) float64 {
	share := 0.0
	for _, request := range p.requests {
		if room := profile[request.resource]; !room.IsZero() {
			share = max(share, request.amount/room.AsApproximateFloat64())
		}
	}
	if share == 0 || share > 1 {
		return share
	}
	return 1 / math.Floor(1/share+podTolerance)
}
