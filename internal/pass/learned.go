package pass

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
)

// learnedMargin is how much commoner another shape must be to replace a learnt one. Without
// it, a pool with two equally common shapes would keep replacing its placeholders.
const learnedMargin = 1.5

// noteLearnedShape is noteShape for a pool that takes its shape from its sample pod.
func (s *Pass) noteLearnedShape() string {
	pool, sample := s.pool.Config, s.state.sample
	switch {
	case sample == nil:
		s.raise(condition.NoPodSeen, fmt.Sprintf("The pool takes its shape from its pods, and has not seen one that matches %q.", pool.PodSelector))
		return "The count cannot rise until the pool has seen one of its pods."
	case len(pool.Spec.Requests) == 0:
		s.raise(condition.InvalidNoRequests, "The pool's pods request no resources, so a placeholder would hold nothing.")
		return "The count cannot rise, because the pool's pods request no resources."
	case !equality.Semantic.DeepEqual(s.countedIn, pool.Spec.Requests):
		return "The count cannot rise until the pool's pods have been counted in its new shape."
	}
	s.pool.ServedShare = servedShare(pool.Spec.Placeholder(), s.Seen.Recent)
	return ""
}

// servedShare is the share of the pods that could each start in one placeholder's room. It is nil if there are none.
func servedShare(placeholder fit.Pod, pods []*cluster.Pod) *float64 {
	if len(pods) == 0 {
		return nil
	}
	served := 0.0
	for _, pod := range pods {
		if serves(placeholder, pod.Fit) {
			served++
		}
	}
	return new(served / float64(len(pods)))
}

func serves(placeholder fit.Pod, pod *fit.Pod) bool {
	for name := range pod.Shape.Requests {
		if fit.IsExtended(name) && !placeholder.Requests.Has(name) {
			return false
		}
	}
	for key, value := range pod.Shape.NodeSelector {
		if placeholder.Shape.NodeSelector[key] != value {
			return false
		}
	}
	affinity := fit.RequiredTerms(pod.Shape.NodeAffinity)
	return placeholder.Worth(pod.Requests) <= 1 && (affinity == nil || equality.Semantic.DeepEqual(affinity, fit.RequiredTerms(placeholder.Shape.NodeAffinity)))
}
