package budget

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	// A team with more pools than smallTeam is divided anew after divideAfter, and not for each pass.
	smallTeam   = 32
	divideAfter = 50 * time.Millisecond
)

// member is a pool that is under a cap, as its last pass left it.
type member struct {
	pool, team string
	sizing
	// size is what one step of its count takes. If isSwitch is set, any count above zero is one step.
	size     fit.Amounts
	isSwitch bool
	// ownCap is what the pool's own limits allow.
	ownCap int
	// wanted is before the team's caps, grant is the last division's, and count is what was decided.
	wanted, grant, count int
	// current is the count in the cluster, and reserved the one that is being written.
	current, reserved int
	// waitingSince is set while a rise waits for other pools to fall.
	waitingSince time.Time
}

func (m *member) steps(count int) int {
	if m.isSwitch {
		return min(count, 1)
	}
	return count
}

func (m *member) held() int { return m.steps(max(m.current, m.reserved)) }

// shares are the caps of one team, and the pools that divide them.
type shares struct {
	config.Team
	// changed queues a pass.
	changed func(pool string)
	// limits has the team's maxNodeCount too.
	limits fit.Amounts
	// members is sorted by pool, so that equal requests always give the same division.
	members []*member
	// spare is what the last division left over, and level the most that it gave to one pool.
	spare fit.Amounts
	level float64
	// due is set while a division is scheduled.
	due bool
}

func hasCaps(team config.Team) bool { return team.MaxNodeCount != nil || len(team.Limits) > 0 }

// setCaps reports whether they have changed.
func (s *shares) setCaps(team config.Team) bool {
	limits := fit.AmountsOf(team.Limits)
	if team.MaxNodeCount != nil {
		limits = slices.Insert(limits, 0, fit.Amount{Name: placeholders, Milli: float64(*team.MaxNodeCount)})
	}
	changed := !slices.Equal(limits, s.limits)
	s.Team, s.limits = team, limits
	return changed
}

func (s *shares) find(pool string) int {
	i, _ := slices.BinarySearchFunc(s.members, pool, func(m *member, pool string) int { return cmp.Compare(m.pool, pool) })
	return i
}

// weightOf makes shares even in placeholders if the team has a maxNodeCount, and else in the resource of which a pool takes the largest part.
func (s *shares) weightOf(m *member) float64 {
	if s.MaxNodeCount != nil {
		return m.size.Get(placeholders)
	}
	return fit.Ratio(m.size, s.limits)
}

func (s *shares) claims() []claim {
	claims := make([]claim, len(s.members))
	for i, m := range s.members {
		claims[i] = claim{m.wanted, m.size, s.weightOf(m)}
	}
	return claims
}

// left is what remains of the limits once each member has a count.
func (s *shares) left(count func(i int) int) fit.Amounts {
	left := slices.Clone(s.limits)
	for i, m := range s.members {
		left.Take(m.size, count(i))
	}
	return left
}

// divide queues the pools whose count is not their share.
func (s *shares) divide() {
	grants := divide(s.limits, s.claims())
	s.spare, s.level, s.due = s.left(func(i int) int { return grants[i] }), 0, false
	for i, m := range s.members {
		if m.grant, s.level = grants[i], max(s.level, float64(grants[i])*s.weightOf(m)); m.grant != m.count {
			s.changed(m.pool)
		}
	}
}

// capOf is the most that a pool could get while the others ask what they do, so a pass need not know its own request first.
// It is nil if nothing caps the pool. In a large team it is an estimate, until the pool's request has been through a division.
func (s *shares) capOf(m *member) *scheduler.Cap {
	most, left := m.grant, s.spare
	switch room, _ := fit.Under(m.size, s.spare); {
	case len(s.members) <= smallTeam:
		claims, own := s.claims(), s.find(m.pool)
		claims[own].count = fit.Unlimited
		grants := divide(s.limits, claims)
		most, left = grants[own], s.left(func(i int) int { return grants[i] })
	case room == fit.Unlimited:
		most = room
	case m.grant >= m.wanted:
		alone, _ := fit.Under(m.size, s.limits)
		most = max(m.grant+room, int(min(float64(alone), s.level/max(s.weightOf(m), 1e-9))))
	}
	switch {
	case most >= fit.Unlimited, m.isSwitch && most > 0:
		return nil
	case s.MaxNodeCount != nil && (len(s.Limits) == 0 || left.Get(placeholders) < m.size.Get(placeholders)):
		return &scheduler.Cap{By: "the maxNodeCount of team " + s.Name, Count: most}
	}
	return &scheduler.Cap{By: "the limits of team " + s.Name, Count: most}
}

// free is what the counts in the cluster, and those on their way there, leave of the limits.
func (s *shares) free() fit.Amounts { return s.left(func(i int) int { return s.members[i].held() }) }

// queueRisers queues as many of the waiting pools as now have room.
func (s *shares) queueRisers() {
	if !slices.ContainsFunc(s.members, func(m *member) bool { return !m.waitingSince.IsZero() }) {
		return
	}
	free := s.free()
	for _, m := range s.members {
		if room, _ := fit.Under(m.size, free); !m.waitingSince.IsZero() && room > 0 {
			s.changed(m.pool)
			free.Take(m.size, max(0, min(room, m.count-m.held())))
		}
	}
}

// isOver reports whether the team's placeholders keep more of a device than its limit.
func (s *shares) isOver(device corev1.ResourceName) bool {
	var kept float64
	for _, m := range s.members {
		kept += m.devices.Get(device)
	}
	_, limited := s.Limits[device]
	return limited && math.Round(kept) > s.limits.Get(device)
}

// queueOverLimits queues the pools that keep more of such a device than their size accounts for.
func (s *shares) queueOverLimits() {
	for _, limit := range s.limits {
		if !fit.IsExtended(limit.Name) || !s.isOver(limit.Name) {
			continue
		}
		for _, m := range s.members {
			if math.Round(m.devices.Get(limit.Name)) > (m.size.Get(limit.Name)+1)*float64(m.count) && m.count > 0 {
				s.changed(m.pool)
			}
		}
	}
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
	left, grants, queue := slices.Clone(limits), make([]int, len(claims)), make([]turn, len(claims))
	for i, c := range claims {
		queue[i] = turn{i, c.weight}
	}
	for slices.SortFunc(queue, turn.compare); len(queue) > 0; {
		i := queue[0].claim
		c := claims[i]
		room, scarcest := fit.Under(c.size, left)
		more := min(c.count-grants[i], room)
		if queue = queue[1:]; more == 0 {
			continue
		}
		if competes := len(queue) > 0 && scarcest != ""; competes {
			more = 1
		}
		grants[i] += more
		left.Take(c.size, more)
		next := turn{i, float64(grants[i]+1) * c.weight}
		at, _ := slices.BinarySearchFunc(queue, next, turn.compare)
		queue = slices.Insert(queue, at, next)
	}
	return grants
}

type turn struct {
	claim  int
	weight float64
}

func (t turn) compare(other turn) int {
	return cmp.Or(cmp.Compare(t.weight, other.weight), cmp.Compare(t.claim, other.claim))
}
