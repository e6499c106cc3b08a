package budget

import (
	"cmp"
	"container/heap"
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

// claim is what one pool asks of the limits that it shares.
type claim struct {
	count int
	// size is what one placeholder takes of each limit.
	size fit.Amounts
	// weight is one placeholder in whatever is to be shared evenly.
	weight float64
}

// divide grants each claim a count, so that together they keep within the limits. Placeholders are handed out one at
// a time, each to the claim that it leaves with the least weight, and among equals to the earliest.
// So small claims are met in full, the large ones get even shares, and nothing that would fit is left over.
func divide(limits fit.Amounts, claims []claim) []int {
	left, grants, queue := slices.Clone(limits), make([]int, len(claims)), make(turns, len(claims))
	for i, c := range claims {
		queue[i] = turn{i, c.weight}
	}
	for heap.Init(&queue); len(queue) > 0; {
		i := queue[0].claim
		c := claims[i]
		room, scarcest := fit.Under(c.size, left)
		more := min(c.count-grants[i], room)
		if more == 0 {
			heap.Pop(&queue)
			continue
		}
		if competes := len(queue) > 1 && scarcest != ""; competes {
			more = 1
		}
		grants[i] += more
		left.Take(c.size, more)
		queue[0].weight = float64(grants[i]+1) * c.weight
		heap.Fix(&queue, 0)
	}
	return grants
}

type turn struct {
	claim  int
	weight float64
}

// turns implements heap.Interface.
type turns []turn

func (t turns) Len() int      { return len(t) }
func (t turns) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t turns) Less(i, j int) bool {
	return t[i].weight < t[j].weight || t[i].weight == t[j].weight && t[i].claim < t[j].claim
}
func (t *turns) Push(next any) { *t = append(*t, next.(turn)) }
func (t *turns) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
