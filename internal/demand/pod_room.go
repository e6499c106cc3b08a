package demand

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// PodCount is in placeholders' worth, rounded up.
type PodCount struct {
	All int
	// Unplaced is the part that has no node yet.
	Unplaced int
}

// countRoom counts each selector's pods, and how they overlap. Both are nil while the nodes are loading.
func (p *Pods) countRoom(matches map[string]map[podName]*realPod, spec provisioner.Spec, now time.Time) (map[string]PodCount, []scheduler.PodGroup) {
	scale := podScale{profile: spec.Requests}
	if slices.ContainsFunc(slices.Collect(maps.Values(matches)), func(pods map[podName]*realPod) bool { return len(pods) > 0 }) {
		// Nodes that cannot be read leave each pod to count by its size. The pool's status says why they cannot.
		var err error
		if scale.room, err = p.slots(spec, now); errors.Is(err, watch.ErrLoading) {
			return nil, nil
		}
	}
	counts := map[string]PodCount{}
	for selector, pods := range matches {
		counts[selector] = scale.count(pods)
	}
	if len(matches) < 2 {
		return counts, nil
	}
	return counts, scale.groups(matches)
}

// podScale weighs pods against one pool's placeholder.
type podScale struct {
	profile corev1.ResourceList
	// room has the nodes that a placeholder can run on.
	room map[string]provisioner.Slots
}

func (s podScale) count(pods map[podName]*realPod) PodCount {
	var all, unplaced float64
	for pod, worth := range s.weigh(pods) {
		if all += worth; !pod.placed {
			unplaced += worth
		}
	}
	return PodCount{wholePlaceholders(all), wholePlaceholders(unplaced)}
}

func wholePlaceholders(worth float64) int { return NodesFor(worth-podTolerance, 1) }

// weigh gives each pod its part of the placeholders that are kept off its node. Any other pod counts by its size.
func (s podScale) weigh(pods map[podName]*realPod) map[*realPod]float64 {
	worths, byNode := make(map[*realPod]float64, len(pods)), map[string][]*realPod{}
	for _, pod := range pods {
		if !pod.counts {
			continue
		}
		worths[pod] = pod.worth(s.profile)
		if _, usable := s.room[pod.node]; usable {
			byNode[pod.node] = append(byNode[pod.node], pod)
		}
	}
	for node, neighbours := range byNode {
		sum := 0.0
		for _, pod := range neighbours {
			sum += worths[pod]
		}
		if sum == 0 {
			continue
		}
		scale := s.keptOff(s.room[node], neighbours) / sum
		for _, pod := range neighbours {
			worths[pod] *= scale
		}
	}
	return worths
}

// keptOff is how many placeholders some pods keep off their node. What other pods take there is not known, so it lies
// between two bounds: the pods may have had the node's slack to themselves, or none of it. The placeholders that are
// still on the node decide.
func (s podScale) keptOff(node provisioner.Slots, pods []*realPod) float64 {
	used := map[corev1.ResourceName]float64{}
	for _, pod := range pods {
		for _, request := range pod.requests {
			used[request.resource] += request.amount
		}
	}
	capacity := float64(node.Capacity)
	least, most := 0.0, 0.0
	for name, size := range s.profile {
		if each, allocatable := size.AsApproximateFloat64(), node.Allocatable[name]; each > 0 {
			least = max(least, capacity-max(0, math.Floor((allocatable.AsApproximateFloat64()-used[name])/each+podTolerance)))
			most = max(most, math.Ceil(used[name]/each-podTolerance))
		}
	}
	return max(least, min(most, capacity-float64(node.Placeholders)))
}

// groups sorts the pods by the selectors that they match.
func (s podScale) groups(matches map[string]map[podName]*realPod) []scheduler.PodGroup {
	all, selectors := map[podName]*realPod{}, map[*realPod][]string{}
	for _, selector := range slices.Sorted(maps.Keys(matches)) {
		for name, pod := range matches[selector] {
			all[name], selectors[pod] = pod, append(selectors[pod], selector)
		}
	}
	const separator = "\x00"
	worths, total := map[string]float64{}, 0.0
	for pod, worth := range s.weigh(all) {
		worths[strings.Join(selectors[pod], separator)] += worth
		total += worth
	}

	// The largest fractions are rounded up, so that the groups add up to the whole. Sums come in no fixed order,
	// so their last digits must not decide.
	const digits = 1e6
	split := func(key string) (whole, fraction int) {
		amount := int(math.Round(min(worths[key], math.MaxInt32) * digits))
		return amount / digits, amount % digits
	}
	keys := slices.SortedFunc(maps.Keys(worths), func(a, b string) int {
		_, first := split(a)
		_, second := split(b)
		return cmp.Or(second-first, cmp.Compare(a, b))
	})
	groups, left := make([]scheduler.PodGroup, len(keys)), wholePlaceholders(total)
	for i, key := range keys {
		whole, _ := split(key)
		groups[i], left = scheduler.PodGroup{Selectors: strings.Split(key, separator), Count: whole}, left-whole
	}
	for i := range min(left, len(groups)) {
		groups[i].Count++
	}
	return groups
}
