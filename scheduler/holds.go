package scheduler

import (
	"fmt"
	"strings"
)

// floorGroup is the floors of the holds that share a selector.
type floorGroup struct {
	floors int
	// spendable is the floors that do not refill, and mostPods the most real pods that any of them has seen.
	spendable, mostPods int
}

// proposeHolds makes one proposal of all the holds in force.
func (p *pass) proposeHolds() {
	holds := p.holdsInForce()
	if len(holds) == 0 {
		return
	}
	proposal := Proposal{Source: "holds", Health: HealthOK}
	groups, pods := map[string]floorGroup{}, p.podsOfHolds(holds)
	for _, hold := range holds {
		proposal.Total += hold.NodeCount + hold.Floor
		if hold.Floor == 0 {
			continue
		}
		group := groups[hold.Selector]
		group.floors += hold.Floor
		if hold.NoRefill {
			group.spendable += hold.Floor
			// An id that is used again with another selector is another batch.
			group.mostPods = max(group.mostPods, p.mostPods(strings.TrimSpace(hold.ID+" "+hold.Selector), pods[hold.Selector]))
		}
		groups[hold.Selector] = group
	}

	uncertain, used := 0, map[string]int{}
	for selector, group := range groups {
		_, known := p.inputs.RealPods[selector]
		inUse := min(group.floors, max(pods[selector], min(group.spendable, group.mostPods)))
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
