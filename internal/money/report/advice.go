package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/server/api"
)

const (
	// A pool is judged only on this many days, or on this many starts.
	enoughDays   = 3
	enoughStarts = 20
	// manyCold is the share of cold starts at which a pool is failing at its job.
	manyCold = 0.25
)

// history is one pool's part of a report.
type history struct {
	ledger.Totals
	first ledger.Day
}

func (h *history) add(entry ledger.Entry) {
	h.Add(entry.Totals)
	h.first = min(h.first, entry.Day)
}

// Amount writes money with two decimals, or with more if it would otherwise look like none.
func Amount(amount float64) string {
	if amount > 0 && amount < 0.005 {
		return strconv.FormatFloat(amount, 'f', -1, 64)
	}
	return strconv.FormatFloat(amount, 'f', 2, 64)
}

// budgetAdvice is about the present, so a report on the past has none.
func budgetAdvice(spend api.SpendList, query Query, today ledger.Day) []api.Advice {
	advice := []api.Advice{}
	if !query.Days.Has(today) {
		return advice
	}
	all := slices.Concat(spend.Teams, spend.Pools)
	if spend.Total != nil {
		all = slices.Insert(all, 0, *spend.Total)
	}
	// A team's budget, and the installation's, also stop the pool that was asked about.
	if i := slices.IndexFunc(spend.Pools, func(s api.Spend) bool { return s.Pool == query.Pool }); i >= 0 {
		query.Team = cmp.Or(query.Team, spend.Pools[i].Team)
	}
	for _, s := range all {
		subject := "The installation"
		switch {
		case s.Pool != "" && query.selects(s.Pool, s.Team):
			subject = "Pool " + s.Pool
		case s.Pool == "" && s.Team != "" && (s.Team == query.Team || query.Pool+query.Team == ""):
			subject = "Team " + s.Team
		case s.Pool+s.Team != "":
			continue
		}
		for _, message := range []string{budgetMessage(s.Month, "monthly", "month"), budgetMessage(s.Day, "daily", "day")} {
			if message != "" {
				advice = append(advice, api.Advice{Pool: s.Pool, Team: s.Team, Message: subject + message})
			}
		}
	}
	return advice
}

func budgetMessage(period api.Period, adjective, noun string) string {
	switch {
	case period.State == api.BudgetExhausted:
		return fmt.Sprintf(" has spent its %s budget of %s, and has no placeholders until the %s ends.", adjective, Amount(*period.Budget), noun)
	case period.State == api.BudgetAtRisk && period.Projected != nil:
		return fmt.Sprintf(" has spent %s of its %s budget of %s, and is heading for %s. Lower its counts or raise the budget.",
			Amount(*period.Cost), adjective, Amount(*period.Budget), Amount(*period.Projected))
	}
	return ""
}

// poolAdvice leaves out pools that have gone, and puts the costliest first.
func poolAdvice(pools map[string]*history, meters map[string]ledger.Meter, last ledger.Day) (advice []api.Advice) {
	for _, name := range slices.SortedFunc(maps.Keys(pools), func(a, b string) int {
		return cmp.Or(cmp.Compare(pools[b].Cost, pools[a].Cost), cmp.Compare(a, b))
	}) {
		if meter, exists := meters[name]; exists {
			if message := pools[name].message(meter, int(last-pools[name].first)+1); message != "" {
				advice = append(advice, api.Advice{Pool: name, Team: meter.Team, Message: "Pool " + name + message})
			}
		}
	}
	return advice
}

func (h *history) message(meter ledger.Meter, days int) string {
	starts := h.WarmStarts + h.ColdStarts
	spent := fmt.Sprintf(" has cost %s in %d days", Amount(ledger.Round(h.Cost)), days)
	if h.Cost == 0 {
		spent = fmt.Sprintf(" has held %.1f node-hours in %d days", h.Figures().NodeHours, days)
	}
	switch judged := h.Seconds > 0 && days >= enoughDays; {
	case judged && h.HasStarts && h.SavedStarts == 0:
		return spent + " and saved no start. Check that its pods land on its nodes, or lower its counts."
	case starts >= enoughStarts && float64(h.ColdStarts) >= manyCold*float64(starts):
		return fmt.Sprintf(" had %d cold starts in %d. Compare its windows and leadTime with when those pods came.", h.ColdStarts, starts)
	case h.Seconds > 0 && meter.Price == nil:
		return " has no price, so its cost is not known. Give it a costPerHour, or add prices to the file."
	case judged && !meter.CountsStarts:
		return spent + ", and its gain is not known. Give it a podSelector or a workload whose pods Forewarm may read."
	}
	return ""
}
