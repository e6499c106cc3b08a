package budget

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/scheduler"
)

// member is one pool of a team, as its last pass left it.
type member struct {
	pool     string
	requests corev1.ResourceList
	// wanted is before the team's caps, and count after them.
	wanted, count int
}

// members is sorted by pool, so that equal requests always give the same division.
type members []member

func (m members) find(pool string) (int, bool) {
	return slices.BinarySearchFunc(m, pool, func(one member, pool string) int { return cmp.Compare(one.pool, pool) })
}

// with may change the receiver's items.
func (m members) with(one member) members {
	i, found := m.find(one.pool)
	if !found {
		return slices.Insert(m, i, one)
	}
	m[i] = one
	return m
}

func (m members) without(pool string) members {
	return slices.DeleteFunc(m, func(one member) bool { return one.pool == pool })
}

func hasCaps(team config.Team) bool { return team.MaxNodeCount != nil || len(team.Limits) > 0 }

// claimsOn gives a team's caps as limits, of which the first is maxNodeCount, and each member's claim on them.
// Shares are even in placeholders if the team has a maxNodeCount, and else in the resource of which a pool takes the largest part.
func (m members) claimsOn(team config.Team) (limits []int64, claims []claim) {
	resources := slices.Sorted(maps.Keys(team.Limits))
	limits, counts := []int64{0}, int64(0)
	if team.MaxNodeCount != nil {
		limits[0], counts = int64(*team.MaxNodeCount), 1
	}
	for _, name := range resources {
		limits = append(limits, new(team.Limits[name]).MilliValue())
	}
	claims, sizes := make([]claim, len(m)), make([]int64, 0, len(m)*len(limits))
	for i, one := range m {
		sizes = append(sizes, counts)
		weight := float64(counts)
		for j, name := range resources {
			request := one.requests[name]
			if sizes = append(sizes, request.MilliValue()); team.MaxNodeCount == nil {
				weight = max(weight, float64(request.MilliValue())/float64(max(1, limits[j+1])))
			}
		}
		claims[i] = claim{one.wanted, sizes[i*len(limits):], weight}
	}
	return limits, claims
}

// capOf is the most that a pool could get while the others ask what they do. Whatever it then asks for, it gets what
// the division of all requests would give it, so a pass need not know its own request first. It is nil if nothing caps the pool.
func (m members) capOf(pool config.Pool, team config.Team) *scheduler.Cap {
	all := slices.Clone(m).with(member{pool: pool.Name, requests: pool.Spec.Requests, wanted: math.MaxInt32})
	limits, claims := all.claimsOn(team)
	own, _ := all.find(pool.Name)
	grants, total := divide(limits, claims), 0
	for _, grant := range grants {
		total += grant
	}
	switch {
	case grants[own] == math.MaxInt32:
		return nil
	case team.MaxNodeCount != nil && total >= *team.MaxNodeCount:
		return &scheduler.Cap{By: "the maxNodeCount of team " + team.Name, Count: grants[own]}
	default:
		return &scheduler.Cap{By: "the limits of team " + team.Name, Count: grants[own]}
	}
}

// notAtShare names the pools whose count is not their share.
func (m members) notAtShare(team config.Team) (pools []string) {
	for i, grant := range divide(m.claimsOn(team)) {
		if grant != m[i].count {
			pools = append(pools, m[i].pool)
		}
	}
	return pools
}
