package scheduler

import "slices"

// PodGroup is the real pods that match exactly the same selectors.
type PodGroup struct {
	// Selectors are keys of Inputs.RealPods.
	Selectors []string
	// Count is in placeholders' worth.
	Count int
}

// podShares gives each pod to one selector, so that selectors which overlap do not count it twice.
type podShares struct {
	groups []PodGroup
	// free is what each group has left, and given what it has given to each selector.
	free  []int
	given []map[string]int
}

func sharePods(groups []PodGroup) *podShares {
	s := &podShares{groups: groups}
	for _, group := range groups {
		s.free, s.given = append(s.free, group.Count), append(s.given, map[string]int{})
	}
	return s
}

// take gives a selector as many pods as it can, up to want. Selectors that took earlier keep their number.
func (s *podShares) take(selector string, want int) (got int) {
	for got < want {
		more := s.find(selector, want-got, make([]bool, len(s.groups)))
		if more == 0 {
			break
		}
		got += more
	}
	return got
}

// find takes free pods, or else pods from a selector that can find others in their place.
func (s *podShares) find(selector string, want int, tried []bool) int {
	for i, group := range s.groups {
		if tried[i] || !slices.Contains(group.Selectors, selector) {
			continue
		}
		tried[i] = true
		if got := min(want, s.free[i]); got > 0 {
			s.free[i] -= got
			s.given[i][selector] += got
			return got
		}
		for _, other := range group.Selectors {
			if other == selector || s.given[i][other] == 0 {
				continue
			}
			if got := s.find(other, min(want, s.given[i][other]), tried); got > 0 {
				s.given[i][other] -= got
				s.given[i][selector] += got
				return got
			}
		}
	}
	return 0
}

// podsOfHolds gives the real pods that count toward each selector's floors. Earlier holds are served first.
func (p *pass) podsOfHolds(holds []Hold) map[string]int {
	holds = slices.DeleteFunc(slices.Clone(holds), func(h Hold) bool { return h.Floor == 0 })
	if p.inputs.PodGroups == nil || !slices.ContainsFunc(holds, func(h Hold) bool { return h.Selector != holds[0].Selector }) {
		return p.inputs.RealPods
	}
	shares, pods := sharePods(p.inputs.PodGroups), map[string]int{}
	for _, hold := range holds {
		pods[hold.Selector] += shares.take(hold.Selector, hold.Floor)
	}
	return pods
}
