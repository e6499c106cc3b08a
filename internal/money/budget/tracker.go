// Package budget turns budgets and the caps that a team's pools share into a cap for each pool, and projects their spend.
package budget

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// Tracker knows what a pass of one pool cannot: what the others ask for, and what all have spent. It is safe for concurrent use.
type Tracker struct {
	ledger *ledger.Ledger
	// changed queues a pass.
	changed  func(pool string)
	plans    plans
	stopping atomic.Bool

	mu    sync.Mutex
	pools map[string]*snapshot.Pool
	// budgeted are those of the pools that are under any budget.
	budgeted map[string]*snapshot.Pool
	// members are the pools that have limits or a team with caps, and teams are those teams.
	members map[string]*member
	teams   map[string]*shares
	// lastVerdict is what each pool's latest pass was given.
	lastVerdict map[string]verdict
	atRisk      map[limit]bool
	shared      sharedSpend
}

// NewTracker calls changed, which must not block, with each pool whose Bounds have changed.
func NewTracker(l *ledger.Ledger, changed func(pool string)) *Tracker {
	return &Tracker{
		ledger: l, changed: changed, plans: plans{pools: map[string]*plan{}},
		pools: map[string]*snapshot.Pool{}, budgeted: map[string]*snapshot.Pool{},
		members: map[string]*member{}, teams: map[string]*shares{}, lastVerdict: map[string]verdict{},
	}
}

// Ledger is the one that the tracker reads.
func (t *Tracker) Ledger() *ledger.Ledger { return t.ledger }

// Bounds are what budgets and the team's caps mean for one pool.
type Bounds struct {
	Caps []scheduler.Cap
	// NoRise is the sentence for scheduler.Inputs, or empty.
	NoRise  string
	Problem condition.Problem
}

// BoundsOf is for a pass, before it decides.
func (t *Tracker) BoundsOf(pool config.Pool, held provisioner.Holdings, file *config.File) Bounds {
	t.mu.Lock()
	defer t.mu.Unlock()
	view := t.ledger.View()
	v := t.judge(view, pool, file)
	t.lastVerdict[pool.Name] = v
	bounds := v.bounds()
	bounds.Caps = append(bounds.Caps, t.capsOf(pool, held, file, view.Now)...)
	if m := t.members[pool.Name]; m != nil && !bounds.Problem.Found() && m.isStuck(view.Now) {
		bounds.Problem = condition.ShareInUse.With(fmt.Sprintf("Other pools of team %s have not yet given up the room for this pool's share.", m.team))
	}
	return bounds
}

// isStuck is true of a rise that has waited longer than another pool's fall should take.
func (m *member) isStuck(now time.Time) bool {
	return !m.waitingSince.IsZero() && now.Sub(m.waitingSince) > time.Minute
}

// capsOf sizes a pool by what it holds, and gives what its own limits and its team's caps then allow.
func (t *Tracker) capsOf(pool config.Pool, held provisioner.Holdings, file *config.File, now time.Time) (caps []scheduler.Cap) {
	team, _ := file.Team(pool.Team)
	if !hasCaps(team) {
		team = config.Team{}
	}
	if team.Name == "" && len(pool.Limits) == 0 {
		t.leave(pool.Name)
		return nil
	}
	m := t.join(pool.Name, team)
	s, before, wasHeld := t.teams[m.team], m.size, m.held()
	m.current, m.isSwitch, m.size = held.Count, pool.Spec.Backend.Traits().OnEveryNode, m.requests(pool.Spec, team, held, now)
	if m.ownCap, _ = fit.Under(m.size, fit.AmountsOf(pool.Limits)); m.isSwitch && m.ownCap > 0 {
		m.ownCap = fit.Unlimited
	}
	if m.ownCap < ptr.Deref(pool.Policy.Limit, fit.Unlimited) {
		caps = append(caps, scheduler.Cap{By: "limits", Count: m.ownCap})
	}
	if s == nil {
		return caps
	}
	// In the middle of a shrink, few placeholders are left on many nodes.
	settled := m.steps(min(held.Count, m.count))
	if !m.isSwitch && len(held.Spare) > settled {
		settled = 0
	}
	if m.size = m.withWholeNodes(m.size, settled, s.isOver, now); !slices.Equal(m.size, before) {
		t.divide(s)
	}
	if m.held() < wasHeld || !slices.Equal(m.size, before) && before != nil {
		s.queueRisers()
	}
	if shared := s.capOf(m); shared != nil {
		caps = append(caps, *shared)
	}
	return caps
}

// join takes the zero team for a pool that has only its own limits.
func (t *Tracker) join(pool string, team config.Team) *member {
	m := t.members[pool]
	isNew := m == nil || m.team != team.Name
	if isNew {
		t.leave(pool)
		m = &member{pool: pool, team: team.Name}
		t.members[pool] = m
	}
	if team.Name == "" {
		return m
	}
	s := cmp.Or(t.teams[team.Name], &shares{changed: t.changed})
	if t.teams[team.Name] = s; isNew {
		s.members = slices.Insert(s.members, s.find(pool), m)
	}
	if s.setCaps(team) {
		s.divide()
		s.queueRisers()
	}
	return m
}

func (t *Tracker) leave(pool string) {
	m := t.members[pool]
	if delete(t.members, pool); m == nil || m.team == "" {
		return
	}
	s := t.teams[m.team]
	if s.members = slices.Delete(s.members, s.find(pool), s.find(pool)+1); len(s.members) == 0 {
		delete(t.teams, m.team)
	}
	t.divide(s)
	s.queueRisers()
}

// divide queues the pools whose share has changed. It gathers the changes of a large team.
func (t *Tracker) divide(s *shares) {
	if len(s.members) <= smallTeam {
		s.divide()
	} else if !s.due {
		s.due = true
		time.AfterFunc(divideAfter, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			s.divide()
		})
	}
}

// Decided takes a pass's result, and queues the pools whose share of the team's caps it changes.
func (t *Tracker) Decided(pool *snapshot.Pool, file *config.File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pools[pool.Name] = pool
	if delete(t.budgeted, pool.Name); len(limitsOver(pool.Config, file)) > 0 {
		t.budgeted[pool.Name] = pool
	}
	m := t.members[pool.Name]
	if m == nil || m.team == "" {
		return
	}
	wanted, count := m.steps(min(pool.Decision.Request, m.ownCap)), m.steps(pool.Decision.Count)
	// Another cap, such as a spent budget, leaves the rest of the pool's share to the others.
	if by := pool.Decision.Cap; by != nil && !strings.HasSuffix(by.By, " of team "+m.team) {
		wanted = count
	}
	if pool.Config.Spec.DisablePlaceholders {
		wanted, count = 0, 0
	}
	// A pass that only repeats itself cannot have moved a share.
	if m.wanted != wanted || m.count != count {
		m.wanted, m.count = wanted, count
		t.divide(t.teams[m.team])
	}
}

// Reserve comes before a count is written, and gives the count to write. A pool rises only into room that the other pools of its team
// have left in the cluster, so their sum is never over a cap. Written has to follow.
func (t *Tracker) Reserve(pool string, count int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.members[pool]
	if m == nil || m.team == "" {
		return count
	}
	waitingSince := cmp.Or(m.waitingSince, t.ledger.View().Now)
	if m.waitingSince = (time.Time{}); m.steps(count) > m.held() {
		if room, _ := fit.Under(m.size, t.teams[m.team].free()); m.steps(count)-m.held() > room {
			count, m.waitingSince = m.held()+room, waitingSince
		}
	}
	m.reserved = max(m.reserved, count)
	return count
}

// Written takes the count that the cluster has after a write, whether or not that succeeded.
func (t *Tracker) Written(pool string, current int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.members[pool]; m != nil && m.team != "" {
		before := m.held()
		if m.current, m.reserved = current, current; m.held() < before {
			t.teams[m.team].queueRisers()
		}
	}
}

// Remove forgets a pool. What it spent still counts.
func (t *Tracker) Remove(pool string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leave(pool)
	delete(t.pools, pool)
	delete(t.budgeted, pool)
	delete(t.lastVerdict, pool)
}

func (t *Tracker) underBudgets() map[string]*snapshot.Pool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.budgeted)
}

// Budgeted counts the pools that are under any budget.
func (t *Tracker) Budgeted() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.budgeted)
}

// Check queues the pools for which time has changed how a budget or a cap stands. Call it about once a second.
func (t *Tracker) Check(file *config.File) {
	view, stopping := t.ledger.View(), false
	defer func() { t.stopping.Store(stopping) }()
	for name, pool := range t.underBudgets() {
		t.mu.Lock()
		if v := t.judge(view, pool.Config, file); v != t.lastVerdict[name] {
			stopping = stopping || v.stops()
			t.changed(name)
		}
		t.mu.Unlock()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, m := range t.members {
		if m.expire(view.Now) || m.isStuck(view.Now) && !t.lastVerdict[name].Found() && condition.ShareInUse.In(cmp.Or(t.pools[name], &snapshot.Pool{}).Status.Conditions) == nil {
			t.changed(name)
		}
	}
	for _, s := range t.teams {
		s.queueOverLimits()
	}
}

// IsStopping reports whether the last Check found a pool whose budget is spent, and that has not had its pass.
func (t *Tracker) IsStopping() bool { return t.stopping.Load() }

// Project finds the budgets that are at risk, for the next Check. It may be slow, so call it from another goroutine.
func (t *Tracker) Project(file *config.File) {
	t.mu.Lock()
	before, all := t.atRisk, maps.Clone(t.pools)
	t.mu.Unlock()
	t.plans.keep(all)

	atRisk := map[limit]bool{}
	if pools := t.underBudgets(); len(pools) > 0 {
		view := t.ledger.View()
		sums, _ := spentIn(view, file, all)
		coming := t.aheadIn(view, pools, file, sums)
		for _, pool := range pools {
			for _, l := range limitsOver(pool.Config, file) {
				cost := sums[l.scope][l.period].Cost
				atRisk[l] = l.state(cost, cost+coming[l.scope][l.period], before[l]) == api.BudgetAtRisk
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.atRisk = atRisk
}
