package budget

import (
	"cmp"
	"maps"
	"slices"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/scheduler"
)

// Scheduled is what the schedule alone would spend under one figure of a budget.
type Scheduled struct {
	// Pool and Team are both empty for the file's own budget.
	Pool, Team string
	// Period is daily or monthly. For daily, Cost is that of the month's costliest day.
	Period       string
	Budget, Cost float64
	// SpentOn is the first day on which the schedule passes the budget, or zero.
	SpentOn ledger.Day
	// Unpriced names the pools that Cost leaves out, because their size is known only in the cluster.
	Unpriced []string
}

// ScheduledIn costs the pools' schedules over a month, for each budget that they are under. Floors count in full.
func ScheduledIn(month ledger.Days, file *config.File, pools []config.Pool, calendars map[string]scheduler.Calendar) (all []Scheduled) {
	byDay, unpriced := map[limit][]float64{}, map[limit][]string{}
	for _, pool := range pools {
		limits, price := limitsOver(pool, file), pool.Price()
		if len(limits) == 0 || pool.Spec.DisablePlaceholders {
			continue
		}
		steps := scheduler.Plan(pool.Policy, month.In(file.Timezone()), calendars)
		for _, l := range limits {
			if byDay[l] == nil {
				byDay[l] = make([]float64, month.Last-month.First+1)
			}
			if price == nil {
				unpriced[l] = append(unpriced[l], pool.Name)
				continue
			}
			for day := month.First; day <= month.Last; day++ {
				byDay[l][day-month.First] += *price * scheduledHours(steps, daily.days(day).In(file.Timezone()), 0)
			}
		}
	}
	for _, l := range slices.SortedFunc(maps.Keys(byDay), func(a, b limit) int {
		return cmp.Or(cmp.Compare(a.pool, b.pool), cmp.Compare(a.team, b.team), cmp.Compare(a.period, b.period))
	}) {
		one := Scheduled{Pool: l.pool, Team: l.team, Period: l.period.String(), Budget: l.amount, Unpriced: unpriced[l]}
		for i, cost := range byDay[l] {
			if l.period == monthly {
				cost += one.Cost
			}
			if one.Cost = max(one.Cost, cost); one.SpentOn == 0 && ledger.Round(one.Cost) > l.amount {
				one.SpentOn = month.First + ledger.Day(i)
			}
		}
		all = append(all, one)
	}
	return all
}
