package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/provisioner"
)

// HasHardAffinity reports whether a pod can run only beside a ready image-cache pod.
func HasHardAffinity(pod corev1.PodSpec) bool {
	_, hard := HardAffinityPool(pod)
	return hard
}

// HardAffinityPool gives the pool whose cache pods a pod needs. It is empty for a term that takes those of any pool.
func HardAffinityPool(pod corev1.PodSpec) (pool string, hard bool) {
	if pod.Affinity == nil || pod.Affinity.PodAffinity == nil {
		return "", false
	}
	for _, term := range pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		selector := term.LabelSelector
		if selector == nil {
			continue
		}
		_, byLabel := selector.MatchLabels[provisioner.LabelImagesReady]
		if byLabel || slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
			return e.Key == provisioner.LabelImagesReady
		}) {
			return selector.MatchLabels[provisioner.LabelPool], true
		}
	}
	return "", false
}
