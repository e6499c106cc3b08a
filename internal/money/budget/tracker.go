// Package budget turns budgets and the caps that a team's pools share into a cap for each pool, and projects their spend.
package budget

import (
	"maps"
	"slices"
	"sync"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/scheduler"
)

// Tracker knows what a pass of one pool cannot: what the others ask for, and what all have spent. It is safe for concurrent use.
type Tracker struct {
	ledger *ledger.Ledger
	// changed queues a pass.
	changed func(pool string)
	plans   plans

	mu    sync.Mutex
	pools map[string]*snapshot.Pool
	// budgeted are those of the pools that are under any budget.
	budgeted map[string]*snapshot.Pool
	teams    map[string]members
	// teamOf is the team that each pool is a member of.
	teamOf map[string]string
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
		teams: map[string]members{}, teamOf: map[string]string{}, lastVerdict: map[string]verdict{},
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
func (t *Tracker) BoundsOf(pool config.Pool, file *config.File) Bounds {
	t.mu.Lock()
	defer t.mu.Unlock()
	v := t.judge(t.ledger.View(), pool, file)
	t.lastVerdict[pool.Name] = v
	bounds := v.bounds()
	if team, _ := file.Team(pool.Team); hasCaps(team) {
		if shared := t.teams[team.Name].capOf(pool, team); shared != nil {
			bounds.Caps = append(bounds.Caps, *shared)
		}
	}
	return bounds
}

// Decided takes a pass's result, and queues the pools whose share of the team's caps it changes.
func (t *Tracker) Decided(pool *snapshot.Pool, file *config.File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pools[pool.Name] = pool
	if delete(t.budgeted, pool.Name); len(limitsOver(pool.Config, file)) > 0 {
		t.budgeted[pool.Name] = pool
	}
	if t.teamOf[pool.Name] != pool.Config.Team {
		t.leaveTeam(pool.Name, file)
	}
	if pool.Config.Team == "" {
		return
	}
	one := member{pool: pool.Name, size: sizeOf(pool.Config), wanted: pool.Decision.Request, count: pool.Decision.Count}
	if pool.Config.Spec.DisablePlaceholders || t.lastVerdict[pool.Name].stops() {
		one.wanted, one.count = 0, 0
	}
	team := t.teams[pool.Config.Team]
	i, found := team.find(pool.Name)
	// A pass that only repeats itself cannot have moved a share.
	settled := found && team[i].wanted == one.wanted && team[i].count == one.count && slices.Equal(team[i].size, one.size)
	t.teams[pool.Config.Team], t.teamOf[pool.Name] = team.with(one), pool.Config.Team
	if !settled {
		t.queueChangedShares(pool.Config.Team, file)
	}
}

// Remove forgets a pool. What it spent still counts.
func (t *Tracker) Remove(pool string, file *config.File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leaveTeam(pool, file)
	delete(t.pools, pool)
	delete(t.budgeted, pool)
	delete(t.lastVerdict, pool)
}

func (t *Tracker) leaveTeam(pool string, file *config.File) {
	if team, isMember := t.teamOf[pool]; isMember {
		t.teams[team] = t.teams[team].without(pool)
		delete(t.teamOf, pool)
		t.queueChangedShares(team, file)
	}
}

func (t *Tracker) queueChangedShares(name string, file *config.File) {
	if team, _ := file.Team(name); hasCaps(team) {
		for _, pool := range t.teams[name].notAtShare(team) {
			t.changed(pool)
		}
	}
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

// Check queues the pools for which time has changed how a budget stands. Call it about once a second.
func (t *Tracker) Check(file *config.File) {
	view := t.ledger.View()
	for name, pool := range t.underBudgets() {
		t.mu.Lock()
		if t.judge(view, pool.Config, file) != t.lastVerdict[name] {
			t.changed(name)
		}
		t.mu.Unlock()
	}
}

// Project finds the budgets that are at risk, for the next Check. It may be slow, so call it from another goroutine.
func (t *Tracker) Project(file *config.File) {
	t.mu.Lock()
	before, all := t.atRisk, maps.Clone(t.pools)
	t.mu.Unlock()
	t.plans.keep(all)

	atRisk := map[limit]bool{}
	if pools := t.underBudgets(); len(pools) > 0 {
		view := t.ledger.View()
		sums, coming := spentIn(view), t.aheadIn(view, pools)
		for _, pool := range pools {
			for _, l := range limitsOver(pool.Config, file) {
				cost := sums.of(l.scope, l.period).Cost
				atRisk[l] = l.state(cost, cost+coming[l.scope][l.period], before[l]) == api.BudgetAtRisk
			}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.atRisk = atRisk
}
