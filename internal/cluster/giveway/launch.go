package giveway

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/fit"
)

// limitWords are Karpenter's and Cluster Autoscaler's.
var limitWords = regexp.MustCompile(`exceed limits|limits? (exceeded|reached)|limits have been exhausted|max node group size|max total nodes`)

// perInstance matches the labels in which the nodes of one NodePool may differ.
var perInstance = regexp.MustCompile(`^(karpenter\.(k8s|azure|kwok)|topology\.|kubernetes\.io/arch)|instance-|capacity-type`)

// anyInstance is a pod that has no wishes among the nodes of a NodePool.
func anyInstance(shape fit.Shape) *fit.Pod {
	shape.NodeSelector, shape.NodeAffinity = maps.Clone(shape.NodeSelector), shape.NodeAffinity.DeepCopy()
	maps.DeleteFunc(shape.NodeSelector, func(key, _ string) bool { return perInstance.MatchString(key) })
	terms := fit.RequiredTerms(shape.NodeAffinity)
	for i := range terms {
		terms[i].MatchExpressions = slices.DeleteFunc(terms[i].MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return perInstance.MatchString(r.Key) })
		if len(terms[i].MatchExpressions)+len(terms[i].MatchFields) == 0 {
			shape.NodeAffinity = nil
		}
	}
	return shape.Pod()
}

// holdsLimit reports whether a node counts toward one of the limits. Karpenter names a full NodePool even to a pod that could not use it.
func holdsLimit(n *cluster.Node, pod, anyInstance *fit.Pod, limits []string) bool {
	nodePool, isKarpenters := n.Labels[cluster.LabelNodePool]
	if !isKarpenters {
		return pod.Suits(&n.Node)
	}
	return anyInstance.Suits(&n.Node) && slices.ContainsFunc(limits, func(reason string) bool {
		return slices.Contains(strings.FieldsFunc(reason, func(r rune) bool { return strings.ContainsRune(` "=(),:`, r) }), nodePool)
	})
}

// findNodes gives up whole nodes. Instance types double in size, so it frees twice what the pod asks for, and more after a failure.
func (s *simulation) findNodes(pod *cluster.Pod, limits []string, failures int) *chance {
	tried := [2]string{pod.Fit.Key, strings.Join(limits, "")}
	if len(limits) == 0 || s.noNodes[tried] {
		return nil
	}
	h, share, relaxed := newChance(pod, atLimit), 0.0, anyInstance(pod.Fit.Shape)
	for _, name := range s.held {
		r := s.room(name)
		if r.taken || r.node == nil || !holdsLimit(r.node, pod.Fit, relaxed, limits) {
			continue
		}
		kept := slices.ContainsFunc(r.placeholders, func(p *cluster.Pod) bool { return !p.IsOverhead() })
		for _, pool := range s.pools {
			if count := pool.FreeRoom[name]; count > 0 {
				s.freed[pool.Name] += count
				h.pools.Insert(pool.Name)
				kept = true
			}
		}
		if !kept {
			continue
		}
		s.giveUp(r, h)
		h.nodes = append(h.nodes, name)
		if share += 1 / fit.Ratio(pod.Requests, r.node.Allocatable); share >= float64(int(2)<<min(failures, 8)) {
			break
		}
	}
	if s.noNodes[tried] = len(h.pools) == 0; len(h.pools) == 0 {
		return nil
	}
	return h
}

// findSlices suspects every slice that could be on the pod's node, which does not exist yet.
func (s *simulation) findSlices(pod *cluster.Pod) *chance {
	h := newChance(pod, bySlice)
	for _, pool := range s.pools {
		if pool.Slice != nil && !labels.Conflicts(pool.Slice.Shape.NodeSelector, pod.Fit.Shape.NodeSelector) {
			h.pools.Insert(pool.Name)
		}
	}
	if len(h.pools) == 0 {
		return nil
	}
	return h
}
