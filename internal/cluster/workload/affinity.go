package workload

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/provisioner"
)

// HardAffinityPool gives the pool whose cache pods a pod needs. It is empty for a term that takes those of any pool.
func HardAffinityPool(affinity *corev1.PodAffinity) (pool string, hard bool) {
	if affinity == nil {
		return "", false
	}
	for _, term := range affinity.RequiredDuringSchedulingIgnoredDuringExecution {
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
