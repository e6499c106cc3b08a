package budget

import (
	"fmt"
	"strconv"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/server/api"
)

// period is what a budget is for.
type period int

const (
	daily period = iota
	monthly
)

// periods has the longer first, so that of two spent budgets the one that lasts is named.
var periods = [...]period{monthly, daily}

func (p period) String() string { return [...]string{"daily", "monthly"}[p] }

func (p period) days(today ledger.Day) ledger.Days {
	if p == monthly {
		return today.Month()
	}
	return ledger.Days{First: today, Last: today}
}

func (p period) end(view ledger.View) time.Time { return p.days(view.Today).In(view.Zone).End }

func (p period) of(budget config.Budget) *float64 {
	return [...]*float64{budget.Daily, budget.Monthly}[p]
}

// scope is a pool or a team, or with neither name, all pools together.
type scope struct{ pool, team string }

// scopesOf gives the scopes that a pool's spend counts in.
func scopesOf(pool, team string) []scope {
	if team == "" {
		return []scope{{pool: pool}, {}}
	}
	return []scope{{pool: pool}, {team: team}, {}}
}

func (s scope) conditions() (atRisk, exhausted condition.Condition) {
	switch {
	case s.pool != "":
		return condition.PoolBudgetAtRisk, condition.PoolBudgetExhausted
	case s.team != "":
		return condition.TeamBudgetAtRisk, condition.TeamBudgetExhausted
	}
	return condition.BudgetAtRisk, condition.BudgetExhausted
}

// limit is one figure of one budget.
type limit struct {
	scope
	period period
	amount float64
}

// limitsOver lists the budgets that a pool is under.
func limitsOver(pool config.Pool, file *config.File) (limits []limit) {
	team, _ := file.Team(pool.Team)
	for _, p := range periods {
		for i, budget := range [...]config.Budget{pool.Budget, team.Budget, file.Budget} {
			if amount := p.of(budget); amount != nil {
				limits = append(limits, limit{[...]scope{{pool: pool.Name}, {team: team.Name}, {}}[i], p, *amount})
			}
		}
	}
	return limits
}

// String has no article.
func (l limit) String() string {
	name := fmt.Sprintf("%s budget of %s", l.period, strconv.FormatFloat(l.amount, 'f', -1, 64))
	switch {
	case l.pool != "":
		return name + " for the pool"
	case l.team != "":
		return name + " for team " + l.team
	}
	return name + " for all pools"
}

// state is how a cost and its projection stand against the limit. One that was at risk stays so until it is clearly
// not, so that a projection near the figure does not flap.
func (l limit) state(cost, projected float64, wasAtRisk bool) api.BudgetState {
	const margin = 0.99
	switch {
	case cost >= l.amount:
		return api.BudgetExhausted
	case ledger.Round(projected) > l.amount, wasAtRisk && projected > margin*l.amount:
		return api.BudgetAtRisk
	}
	return api.BudgetOK
}
