package budget

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	// paceDays is a week, so that a weekend does not skew the pace.
	paceDays = 7
	// shortestPace keeps the first minutes of a new pool from standing for its month.
	shortestPace = time.Hour
	// planMaxAge is how late a projection may see a change in a calendar.
	planMaxAge = 10 * time.Minute
)

// ahead is the cost still to come in each period.
type ahead [len(periods)]float64

// plans keeps each pool's schedule until the month's end, which is too costly to work out every second.
type plans struct {
	mu    sync.Mutex
	pools map[string]*plan
}

type plan struct {
	of    *snapshot.Pool
	span  scheduler.Interval
	steps []scheduler.Step
}

func (p *plans) of(pool *snapshot.Pool, span scheduler.Interval) []scheduler.Step {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.pools[pool.Name]
	if known == nil || !known.serves(pool, span) {
		known = &plan{span: span, steps: scheduler.Plan(pool.Config.Policy, span, pool.Inputs.Calendars)}
		for i := range known.steps {
			known.steps[i].Reason = ""
		}
		p.pools[pool.Name] = known
	}
	known.of = pool
	return known.steps
}

func (p *plan) serves(pool *snapshot.Pool, span scheduler.Interval) bool {
	age := span.Start.Sub(p.span.Start)
	return age >= 0 && age < planMaxAge && span.End.Equal(p.span.End) &&
		(pool == p.of || len(pool.Inputs.Calendars) == len(p.of.Inputs.Calendars) && reflect.DeepEqual(pool.Config.Policy, p.of.Config.Policy))
}

// keep forgets the pools that have gone.
func (p *plans) keep(pools map[string]*snapshot.Pool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name := range p.pools {
		if pools[name] == nil {
			delete(p.pools, name)
		}
	}
}

// scheduledHours adds up the steps' placeholders over a span. A floor is taken to keep the real pods that it has now.
func scheduledHours(steps []scheduler.Step, span scheduler.Interval, realPods int) (hours float64) {
	for i, step := range steps {
		from, until := step.At, span.End
		if from.Before(span.Start) {
			from = span.Start
		}
		if i+1 < len(steps) && steps[i+1].At.Before(until) {
			until = steps[i+1].At
		}
		hours += float64(max(step.NodeCount, min(step.Count, step.Floor-realPods))) * max(0, until.Sub(from).Hours())
	}
	return hours
}

// pace is the placeholders that a pool has lately kept beyond its schedule, on average.
func pace(view ledger.View, pool string) float64 {
	meter, found := view.Meter(pool)
	if !found {
		return 0
	}
	days := ledger.Days{First: view.Today - paceDays, Last: view.Today}
	span := min(view.Now.Sub(days.In(view.Zone).Start), view.Now.Sub(meter.Opened))
	if view.Sum(pool, ledger.Days{First: days.First, Last: ledger.DayOf(meter.Opened, view.Zone) - 1}).Seconds > 0 {
		span = view.Now.Sub(days.In(view.Zone).Start) // an earlier pool had this name
	}
	return view.Sum(pool, days).UnscheduledSeconds / max(span, shortestPace).Seconds()
}

// aheadOf is false for a pool with no price.
func (t *Tracker) aheadOf(view ledger.View, pool *snapshot.Pool) (cost ahead, priced bool) {
	price := pool.Config.Price()
	if price == nil || pool.Config.Spec.DisablePlaceholders || pool.Config.Policy.Suspended || pool.Frozen {
		return cost, price != nil
	}
	steps, others := t.plans.of(pool, scheduler.Interval{Start: view.Now, End: monthly.end(view)}), pace(view, pool.Name)
	for _, p := range periods {
		left := scheduler.Interval{Start: view.Now, End: p.end(view)}
		cost[p] = *price * (scheduledHours(steps, left, pool.Inputs.RealPods[""]) + others*left.End.Sub(left.Start).Hours())
	}
	return cost, true
}

// aheadIn gives the cost to come in each scope that the pools count in.
func (t *Tracker) aheadIn(view ledger.View, pools map[string]*snapshot.Pool) map[scope]ahead {
	sums := map[scope]ahead{}
	for _, pool := range pools {
		if cost, priced := t.aheadOf(view, pool); priced {
			for _, scope := range scopesOf(pool.Name, pool.Config.Team) {
				sums[scope] = ahead{daily: sums[scope][daily] + cost[daily], monthly: sums[scope][monthly] + cost[monthly]}
			}
		}
	}
	return sums
}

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
