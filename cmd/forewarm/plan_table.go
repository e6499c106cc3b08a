package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/money/report"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	// With half an hour to a cell, a row fits in 80 columns.
	planCell     = 30 * time.Minute
	planCells    = int(24 * time.Hour / planCell)
	planMostDays = 62
	// planMostChanges bounds the table, which is held in memory to align it.
	planMostChanges = 10_000
)

var planBars = []rune("▁▂▃▄▅▆▇█")

func printPlans(w io.Writer, plans []poolPlan) {
	if len(plans) == 0 {
		fmt.Fprintln(w, "The file has no pools.")
	}
	total := 0.0
	for i, plan := range plans {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "Pool %s (%s)\n\n", plan.pool.Name, plan.pool.Policy.Location)
		plan.printChart(w)
		plan.printChanges(w)
		plan.printTotals(w)
		_, hours := plan.usage(plan.span)
		total += hours
	}
	if len(plans) > 1 {
		fmt.Fprintf(w, "\nAll %d pools: %s node-hours.\n", len(plans), planHours(total))
	}
}

// usage gives the highest count and the node-hours within the part of an interval that the plan covers.
func (p poolPlan) usage(within scheduler.Interval) (peak int, nodeHours float64) {
	first := sort.Search(len(p.steps), func(i int) bool { return p.steps[i].At.After(within.Start) })
	for i := max(0, first-1); i < len(p.steps) && p.steps[i].At.Before(within.End); i++ {
		start, end := p.steps[i].At, p.span.End
		if i+1 < len(p.steps) {
			end = p.steps[i+1].At
		}
		if length := min(end.Sub(start), end.Sub(within.Start), within.End.Sub(start), within.End.Sub(within.Start)); length > 0 {
			peak, nodeHours = max(peak, p.steps[i].Count), nodeHours+float64(p.steps[i].Count)*length.Hours()
		}
	}
	return peak, nodeHours
}

// printChart draws a row for each day on the pool's wall clock.
func (p poolPlan) printChart(w io.Writer) {
	zone := p.pool.Policy.Location
	highest, _ := p.usage(p.span)
	var scale strings.Builder
	for hour := 0; hour < 24; hour += 3 {
		fmt.Fprintf(&scale, "%-*s", planCells/8, fmt.Sprintf("%02d", hour))
	}
	fmt.Fprintf(w, "%10s  %s  %4s  %10s\n", "", scale.String(), "PEAK", "NODE-HOURS")

	year, month, day := p.span.Start.In(zone).Date()
	for row := 0; ; row++ {
		midnight := time.Date(year, month, day+row, 0, 0, 0, 0, time.UTC)
		whole := scheduler.WallInterval(midnight, midnight.AddDate(0, 0, 1), zone)
		if !whole.Start.Before(p.span.End) {
			break
		}
		if row == planMostDays {
			fmt.Fprintf(w, "The chart ends after %d days.\n", planMostDays)
			break
		}
		cells := make([]rune, planCells)
		for i := range cells {
			start := midnight.Add(time.Duration(i) * planCell)
			cells[i] = p.bar(scheduler.WallInterval(start, start.Add(planCell), zone), highest)
		}
		peak, hours := p.usage(whole)
		fmt.Fprintf(w, "%s  %s  %4d  %10s\n", midnight.Format("Mon 02 Jan"), string(cells), peak, planHours(hours))
	}
	fmt.Fprintln(w)
}

// bar shows a cell's highest count, so that no short window is lost. Only the plan's own peak gets a full block.
func (p poolPlan) bar(cell scheduler.Interval, highest int) rune {
	switch peak, _ := p.usage(cell); {
	case !cell.End.After(p.span.Start) || !cell.Start.Before(p.span.End):
		return ' '
	case peak == 0:
		return '·'
	default:
		return planBars[max(1, peak*len(planBars)/highest)-1]
	}
}

func (p poolPlan) hasFloor() bool {
	return slices.ContainsFunc(p.steps, func(step scheduler.Step) bool { return step.Floor > 0 })
}

func (p poolPlan) printChanges(w io.Writer) {
	layout := "Mon 2006-01-02 15:04 MST"
	if slices.ContainsFunc(p.steps[1:], func(step scheduler.Step) bool { return step.At.Second() != 0 }) {
		layout = "Mon 2006-01-02 15:04:05 MST"
	}
	fmt.Fprintln(w, "FROM\tNODE COUNT\tFLOOR\tREASON")
	for i, step := range p.steps {
		if i == planMostChanges {
			fmt.Fprintf(w, "The list ends after %d of %d changes; --output json has them all.\n", i, len(p.steps))
			break
		}
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\n", step.At.In(p.pool.Policy.Location).Format(layout), step.NodeCount, step.Floor, printable(step.Reason))
	}
	fmt.Fprintln(w)
}

func (p poolPlan) printTotals(w io.Writer) {
	peak, hours := p.usage(p.span)
	length := p.span.End.Sub(p.span.Start).Hours()
	fmt.Fprintf(w, "%s node-hours in %s hours", planHours(hours), planHours(length))
	if cost := p.pool.Price(); cost != nil {
		fmt.Fprintf(w, ", costing %.2f", hours**cost)
	}
	if always := float64(peak) * length; always-hours > always/200 {
		fmt.Fprintf(w, ": %.0f%% less than keeping %d warm throughout", math.Floor(100*(1-hours/always)), peak)
	}
	fmt.Fprintln(w, ".")
	if p.hasFloor() {
		fmt.Fprintln(w, "Floors are counted in full. Real pods take the place of their placeholders.")
	}
	if p.pool.Spec.DisablePlaceholders {
		fmt.Fprintln(w, "The pool's placeholders are disabled, so none of this is held.")
	}
	if p.pool.Forecast != nil || len(p.pool.Triggers) > 0 || p.pool.Percentage > 0 {
		fmt.Fprintln(w, "The pool's forecast, triggers or percentage may ask for more.")
	}
}

func planHours(hours float64) string {
	return strconv.FormatFloat(math.Round(hours*10)/10, 'f', -1, 64)
}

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
