package budget

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/scheduler"
)

// member is one pool of a team, as its last pass left it.
type member struct {
	pool string
	size fit.Amounts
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

// placeholders stands for a team's maxNodeCount among its limits. No resource has this name.
const placeholders corev1.ResourceName = "(placeholders)"

// sizeOf is what one of a pool's placeholders takes of a team's caps.
func sizeOf(pool config.Pool) fit.Amounts {
	return slices.Insert(fit.AmountsOf(pool.Spec.Requests), 0, fit.Amount{Name: placeholders, Milli: 1})
}

// claimsOn gives a team's caps as limits, and each member's claim on them.
// Shares are even in placeholders if the team has a maxNodeCount, and else in the resource of which a pool takes the largest part.
func (m members) claimsOn(team config.Team) (limits fit.Amounts, claims []claim) {
	limits, claims = fit.AmountsOf(team.Limits), make([]claim, len(m))
	for i, one := range m {
		if claims[i] = (claim{one.wanted, one.size, 1}); team.MaxNodeCount == nil {
			claims[i].weight = fit.Ratio(one.size, limits)
		}
	}
	if team.MaxNodeCount != nil {
		limits = slices.Insert(limits, 0, fit.Amount{Name: placeholders, Milli: float64(*team.MaxNodeCount)})
	}
	return limits, claims
}

// capOf is the most that a pool could get while the others ask what they do. Whatever it then asks for, it gets what
// the division of all requests would give it, so a pass need not know its own request first. It is nil if nothing caps the pool.
func (m members) capOf(pool config.Pool, team config.Team) *scheduler.Cap {
	all := slices.Clone(m).with(member{pool: pool.Name, size: sizeOf(pool), wanted: fit.Unlimited})
	limits, claims := all.claimsOn(team)
	own, _ := all.find(pool.Name)
	grants, total := divide(limits, claims), 0
	for _, grant := range grants {
		total += grant
	}
	switch {
	case grants[own] == fit.Unlimited:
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
