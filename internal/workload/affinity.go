package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/provisioner"
)

// HasHardAffinity reports whether a pod can run only beside a ready image-cache pod.
func HasHardAffinity(pod corev1.PodSpec) bool {
	if pod.Affinity == nil || pod.Affinity.PodAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		if term.LabelSelector == nil {
			return false
		}
		_, byLabel := term.LabelSelector.MatchLabels[provisioner.LabelImagesReady]
		return byLabel || slices.ContainsFunc(term.LabelSelector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
			return e.Key == provisioner.LabelImagesReady
		})
	})
}
