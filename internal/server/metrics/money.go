package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
)

// Only the leader exports these, but for the first. They come from the ledger.
var (
	ledgerFailing = gauge("ledger_failing", "1 while some of the ledger cannot be read or stored.")

	poolSpend  = spendGauges("pool", "the pool", "pool", "team")
	teamSpend  = spendGauges("team", "the team's pools", "team")
	totalSpend = spendGauges("total", "all pools")

	savedStarts  = counter("pool_saved_starts_total", "Real pods that started warm in room which a placeholder had held.", "pool", "team")
	savedSeconds = gauge("pool_saved_seconds", "An estimate of the waiting saved in the present day or month.", "pool", "team", "period")
	// A histogram has no value type.
	startWait = define(prometheus.UntypedValue, "pool_start_wait_seconds", "Time from a real pod's creation to its start, which is warm or cold.", []string{"pool", "team", "start"})
)

type spendMetrics struct{ spent, projected, budget *metric }

func spendGauges(prefix, whom string, labels ...string) spendMetrics {
	labels = append(labels, "period")
	return spendMetrics{
		gauge(prefix+"_spend", "The cost of "+whom+" so far in the present day or month.", labels...),
		gauge(prefix+"_projected_spend", "The cost of "+whom+" by the end of that period, if no budget stops it.", labels...),
		gauge(prefix+"_budget", "The budget of "+whom+" for that period.", labels...),
	}
}

func (s series) money(budgets *budget.Tracker, view ledger.View, daemon snapshot.Daemon) {
	s.flag(ledgerFailing, daemon.NotReady == "" && (view.Problem("", ledger.AllDays) != nil || view.WriteProblem() != nil))
	if !daemon.Leading && !daemon.DryRun {
		return
	}
	list := budgets.List(daemon.Config, func(string) bool { return true })
	if list.Total != nil {
		s.spend(totalSpend, *list.Total)
	}
	for _, team := range list.Teams {
		series{s.out, []string{team.Team}}.spend(teamSpend, team)
	}
	for _, pool := range list.Pools {
		own := series{s.out, []string{pool.Pool, pool.Team}}
		own.spend(poolSpend, pool)
		if pool.Day.WarmStarts != nil {
			tally, _ := view.Tally(pool.Pool)
			own.starts(tally)
			own.known(savedSeconds, pool.Day.SavedSeconds, "day")
			own.known(savedSeconds, pool.Month.SavedSeconds, "month")
		}
	}
}

func (s series) known(m *metric, value *float64, labels ...string) {
	if value != nil {
		s.value(m, *value, labels...)
	}
}

func (s series) spend(metrics spendMetrics, spend api.Spend) {
	for name, period := range map[string]api.Period{"day": spend.Day, "month": spend.Month} {
		s.known(metrics.spent, period.Cost, name)
		s.known(metrics.projected, period.Projected, name)
		s.known(metrics.budget, period.Budget, name)
	}
}

func (s series) starts(tally ledger.Tally) {
	s.value(savedStarts, float64(tally.Saved))
	// A histogram is 14 series, which a pool with no starts does without.
	if tally.Warm.Count+tally.Cold.Count == 0 {
		return
	}
	for kind, waits := range map[string]ledger.Waits{"warm": tally.Warm, "cold": tally.Cold} {
		buckets := map[float64]uint64{}
		for i, bound := range ledger.WaitBuckets {
			buckets[bound] = waits.AtMost[i]
		}
		s.out <- prometheus.MustNewConstHistogram(startWait.desc, waits.Count, waits.Seconds, buckets, s.labels[0], s.labels[1], kind)
	}
}
