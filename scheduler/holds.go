package scheduler

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// floorGroup is the floors of the holds that share a selector.
type floorGroup struct {
	floors int
	// spent is what the floors that do not refill have used, and running the pods that they still have.
	spent, running int
}

// proposeHolds makes one proposal of all the holds in force.
func (p *pass) proposeHolds() {
	holds := p.holdsInForce()
	if len(holds) == 0 {
		return
	}
	proposal := Proposal{Source: "holds", Health: HealthOK}
	groups, pods := map[string]floorGroup{}, p.podsOfHolds(holds)
	for i, hold := range holds {
		proposal.Total += hold.NodeCount + hold.Floor
		if hold.Floor == 0 {
			continue
		}
		group := groups[hold.Selector]
		group.floors += hold.Floor
		if hold.NoRefill {
			spent, running := p.spend(hold, pods[hold.Selector]-group.running, holds[i+1:])
			group.spent, group.running = group.spent+spent, group.running+running
		}
		groups[hold.Selector] = group
	}

	uncertain, used := 0, map[string]int{}
	for selector, group := range groups {
		_, known := p.inputs.RealPods[selector]
		inUse := min(group.floors, group.spent+pods[selector]-group.running)
		proposal.InUse += inUse
		used[selector] = inUse
		if !known {
			uncertain += group.floors - inUse
		}
	}

	p.decision.HoldCounts = holdCounts(holds, used)

	proposal.Reason = fmt.Sprintf("%d holds ask for %d", len(holds), proposal.Total)
	if len(holds) == 1 {
		proposal.Reason = fmt.Sprintf("hold %q asks for %d", holds[0].ID, proposal.Total)
	}
	if uncertain > 0 {
		p.withoutRealPods(&proposal, uncertain)
	}
	p.propose(proposal)
}

// spend gives the part of a floor that does not refill which is used up, and how many of the pods are that hold's.
// Once it has seen pods finish, it leaves their successors to the later holds, or their batch would be bought twice.
func (p *pass) spend(hold Hold, pods int, later []Hold) (spent, running int) {
	name, finishedName := hold.memoryNames()
	followed := slices.ContainsFunc(later, func(h Hold) bool {
		return h.Floor > 0 && (h.Selector == hold.Selector || p.before.MostPods[name] >= hold.Floor)
	})
	if !followed {
		return min(hold.Floor, p.mostPods(name, pods)), min(hold.Floor, pods)
	}
	finished := min(hold.Floor, p.before.MostPods[finishedName])
	running = min(pods, hold.Floor-finished)
	spent = min(hold.Floor, p.mostPods(name, finished+running))
	if _, known := p.inputs.RealPods[hold.Selector]; known {
		finished = spent - running
	}
	p.mostPods(finishedName, finished)
	return spent, running
}

// memoryNames are the hold's keys in Memory.MostPods. An id that is used again with another selector is another batch.
// The second is short, so that it fits in a record that is full.
func (h Hold) memoryNames() (most, finished string) {
	most = strings.TrimSpace(h.ID + " " + h.Selector)
	return most, fmt.Sprintf("/%x", crc32.ChecksumIEEE([]byte(most)))
}

// holdCounts spends each selector's real pods on its floors, in order.
func holdCounts(holds []Hold, used map[string]int) map[string]int {
	counts := make(map[string]int, len(holds))
	for _, hold := range holds {
		met := min(hold.Floor, used[hold.Selector])
		used[hold.Selector] -= met
		counts[hold.ID] = hold.NodeCount + hold.Floor - met
	}
	return counts
}

func (p *pass) holdsInForce() []Hold {
	var inForce []Hold
	for _, hold := range p.inputs.Holds {
		from := hold.Start.Add(-p.policy.LeadTime)
		switch {
		case !hold.End.After(p.now):
		case from.After(p.now):
			p.changesAt(from)
		default:
			p.changesAt(hold.End)
			inForce = append(inForce, hold)
		}
	}
	return inForce
}

// mostPods remembers the most pods that a batch has had running.
func (p *pass) mostPods(key string, running int) int {
	most := max(p.before.MostPods[key], running)
	if most > 0 {
		if p.after.MostPods == nil {
			p.after.MostPods = map[string]int{}
		}
		p.after.MostPods[key] = most
	}
	return most
}

// PodGroup is the real pods that match exactly the same selectors.
type PodGroup struct {
	// Selectors are keys of Inputs.RealPods.
	Selectors []string
	// Count is in placeholders' worth.
	Count int
}

// podShares gives each pod to one selector, so that selectors which overlap do not count it twice.
type podShares []podShare

// podShare is a group whose Count is the pods that it has left.
type podShare struct {
	PodGroup
	// given is by selector.
	given map[string]int
}

// take gives a selector as many pods as it can, up to want. Selectors that took earlier keep their number.
func (s podShares) take(selector string, want int) (got int) {
	for got < want {
		more := s.find(selector, want-got, make([]bool, len(s)))
		if more == 0 {
			break
		}
		got += more
	}
	return got
}

// find takes free pods, or else pods from a selector that can find others in their place.
func (s podShares) find(selector string, want int, tried []bool) int {
	for i, group := range s {
		if tried[i] || !slices.Contains(group.Selectors, selector) {
			continue
		}
		tried[i] = true
		if got := min(want, group.Count); got > 0 {
			s[i].Count -= got
			group.given[selector] += got
			return got
		}
		for _, other := range group.Selectors {
			if other == selector || group.given[other] == 0 {
				continue
			}
			if got := s.find(other, min(want, group.given[other]), tried); got > 0 {
				group.given[other] -= got
				group.given[selector] += got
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
	shares, pods := podShares{}, map[string]int{}
	for _, group := range p.inputs.PodGroups {
		shares = append(shares, podShare{group, map[string]int{}})
	}
	for _, hold := range holds {
		_, finished := hold.memoryNames()
		pods[hold.Selector] += shares.take(hold.Selector, hold.Floor-p.before.MostPods[finished])
	}
	return pods
}
