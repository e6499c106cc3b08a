package workload

import (
	"fmt"
	"strings"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
)

// Uncopied says what the workload needs of a node that the pool's pods cannot ask for. It takes the answer of Fill.
func (s Shape) Uncopied(pool config.Pool) condition.Problem {
	var shared, templates []string
	for _, claim := range s.ResourceClaims {
		if claim.ResourceClaimTemplateName != nil {
			templates = append(templates, *claim.ResourceClaimTemplateName)
		} else if claim.ResourceClaimName != nil {
			shared = append(shared, *claim.ResourceClaimName)
		}
	}
	const effect = "So a placeholder may count as warm on a node that lacks the device."
	switch spec := pool.Spec; {
	case spec.SelectsWindows() && len(spec.Cache.Images)+len(spec.Warmup.Steps) > 0:
		return condition.WorkloadOnWindows.With(s.Of + " runs on Windows, where Forewarm can neither cache images nor run warm-up steps.")
	case spec.DisablePlaceholders:
	case len(shared) > 0:
		return condition.WorkloadSharedClaim.With(fmt.Sprintf("%s uses the ResourceClaim %s, which a placeholder cannot share. %s", s.Of, strings.Join(shared, ", "), effect))
	case len(templates) > 0 && spec.Namespace != Ref(pool).Namespace:
		return condition.WorkloadNotCopied.With(fmt.Sprintf("%s uses the ResourceClaimTemplate %s, which pods in namespace %s cannot use. %s",
			s.Of, strings.Join(templates, ", "), spec.Namespace, effect))
	case len(templates) > 0 && !spec.Backend.Traits().RunsPods:
		return condition.WorkloadNotCopied.With(fmt.Sprintf("%s uses the ResourceClaimTemplate %s, and backend %s has no pods that could claim a device. %s",
			s.Of, strings.Join(templates, ", "), spec.Backend, effect))
	}
	return condition.Problem{}
}
