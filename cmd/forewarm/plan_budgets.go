package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/money/report"
	"github.com/forewarm/forewarm/scheduler"
)

// printBudgets sets the schedule's cost beside each budget, for the whole month in which the plans start.
// With only some of the pools, the budgets that they share with others are left out.
func printBudgets(w io.Writer, file *config.File, plans []poolPlan, calendars map[string]scheduler.Calendar, allPools bool) {
	if len(plans) == 0 {
		return
	}
	var pools []config.Pool
	for _, plan := range plans {
		pools = append(pools, plan.pool)
	}
	month := ledger.DayOf(plans[0].span.Start, plans[0].pool.Policy.Location).Month()
	rows := slices.DeleteFunc(budget.ScheduledIn(month, file, pools, calendars), func(s budget.Scheduled) bool { return !allPools && s.Pool == "" })
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(w, "\nBudgets, against the schedule from %s to %s. A daily one is set against the dearest day.\n", month.First, month.Last)
	tableSection(w, len(rows), "FOR", "PERIOD", "BUDGET", "SCHEDULED", "RUNS OUT")
	var unpriced []string
	for _, row := range rows {
		whose, cost, runsOut := "all pools", report.Amount(ledger.Round(row.Cost)), ""
		if row.Pool != "" {
			whose = "pool " + row.Pool
		} else if row.Team != "" {
			whose = "team " + row.Team
		}
		if len(row.Unpriced) > 0 {
			cost, unpriced = "at least "+cost, append(unpriced, row.Unpriced...)
		}
		if row.SpentOn != 0 {
			runsOut = row.SpentOn.String()
		}
		tableRow(w, whose, row.Period, report.Amount(row.Budget), cost, runsOut)
	}
	if slices.Sort(unpriced); len(unpriced) > 0 {
		fmt.Fprintf(w, "\nThese pools are left out, because their size, and so their price, is known only in the cluster: %s.\n", strings.Join(slices.Compact(unpriced), ", "))
	}
}
