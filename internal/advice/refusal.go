package advice

import "strings"

// WithSetting adds to the API server's refusal of a pod the pool's setting that answers it, where there is one.
func WithSetting(refusal string, placeholder bool) string {
	has := func(text string) bool { return strings.Contains(refusal, text) }
	switch {
	case has("runAsUser") && (has("must be in the ranges") || has("security context constraint")):
		return refusal + ". Let the cluster choose the user ID with podSecurityContext: {runAsUser: null}"
	case has("violates PodSecurity") && has("hostPath"):
		return refusal + ". A hostPath volume needs a namespace whose Pod Security level is privileged"
	case !placeholder && (has(" usage per ") || has(" limit to request ratio per ")):
		return refusal + ". Set imageCache.resources, and the resources of any warm-up step, to what the LimitRange allows"
	}
	return refusal
}
