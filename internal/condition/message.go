package condition

import (
	"fmt"
	"strings"
)

// List names the first items, up to most, and counts the rest: "a, b and 3 more".
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// Refused is the problem of a pod that the API server refuses: a placeholder, or else a cache pod or a warm-up pod.
// Its message adds the pool's setting that answers the refusal, where there is one.
func Refused(refusal string, placeholder bool) Problem {
	has := func(text string) bool { return strings.Contains(refusal, text) }
	byQuota, byRule := CacheQuota, ImageCacheDegraded
	if placeholder {
		byQuota, byRule = ShortQuota, ShortAdmission
	}
	switch {
	case refusal == "":
		return Problem{}
	case has("exceeded quota") || has("failed quota") || has("insufficient quota"):
		return byQuota.With(refusal)
	case has("runAsUser") && (has("must be in the ranges") || has("security context constraint")):
		refusal += ". Let the cluster choose the user ID with podSecurityContext: {runAsUser: null}"
	case has("violates PodSecurity") && has("hostPath"):
		refusal += ". A hostPath volume needs a namespace whose Pod Security level is privileged"
	case !placeholder && (has(" usage per ") || has(" limit to request ratio per ")):
		refusal += ". Set imageCache.resources, and the resources of any warm-up step, to what the LimitRange allows"
	}
	return byRule.With(refusal)
}
