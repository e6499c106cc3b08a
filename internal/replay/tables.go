package replay

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Table is part of a result in words, for the terminal and the report alike.
type Table struct {
	Title  string
	Header []string
	// Groups are runs of rows that belong together.
	Groups [][][]string
	Notes  []string
}

// Span writes a duration as the configuration does: 7d, 1h30m.
func Span(d time.Duration) string { return model.Duration(d.Round(time.Second)).String() }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// figure keeps about three digits, and groups thousands.
func figure(value float64) string {
	switch {
	case value == 0:
		return "0"
	case value < 0.001:
		return "<0.001"
	case value < 1:
		return strconv.FormatFloat(value, 'g', 2, 64)
	case value < 100:
		return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0")
	}
	digits := strconv.FormatFloat(math.Round(value), 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 1, 64) + "%" }

// Summary says what was replayed, a sentence at a time.
func (r Result) Summary() []string {
	day := func(at time.Time) string { return at.In(r.zone).Format("2006-01-02 15:04") }
	unit := fmt.Sprintf("One node serves a demand of %g.", r.PerNode)
	if r.PerNode == 1 && r.Pool == "" {
		unit = "One node serves a demand of 1; --per-node changes that."
	}
	return []string{
		fmt.Sprintf("%s: %s samples, %s apart, from %s to %s (%s).", r.Source, figure(float64(r.Samples)), Span(seconds(r.StepSeconds)), day(r.From), day(r.Until), r.zone),
		fmt.Sprintf("The lead time is %s, and the first %s is not scored. %s", Span(seconds(r.LeadSeconds)), Span(r.ScoredFrom.Sub(r.From)), unit),
	}
}

func (r Result) chosen() Comparison {
	return r.Comparisons[slices.IndexFunc(r.Comparisons, func(c Comparison) bool { return c.Quantile == r.Quantile })]
}

// Verdict sums up the forecast at the chosen quantile.
func (r Result) Verdict() string {
	methods := r.chosen().Methods
	score := methods[len(methods)-1]
	covers := fmt.Sprintf("At quantile %g the forecast covers %s of peaks", r.Quantile, percent(score.Coverage))
	switch ratio := score.CostRatio; {
	case ratio == nil:
		return covers + ". A fixed headroom meets this demand exactly, so it needs no forecast."
	case *ratio < 0.95:
		return fmt.Sprintf("%s, and costs %.0f%% less than the best fixed headroom.", covers, 100*(1-*ratio))
	case *ratio <= 1.05:
		return covers + ", and costs about the same as the best fixed headroom."
	default:
		return fmt.Sprintf("%s, and costs %.0f%% more than the best fixed headroom.", covers, 100*(*ratio-1))
	}
}

func (s Score) label() string {
	switch {
	case s.Method == MethodPercentage:
		return fmt.Sprintf("best percentage (%s%%)", figure(*s.Setting))
	case s.Method == MethodFixed && *s.Setting == 1:
		return "best fixed (1 node)"
	case s.Method == MethodFixed:
		return fmt.Sprintf("best fixed (%s nodes)", figure(*s.Setting))
	default:
		return s.Method.label()
	}
}

func (m Method) label() string {
	return map[Method]string{
		MethodNone: "no headroom", MethodPercentage: "best percentage", MethodFixed: "best fixed",
		MethodWindows: "windows alone", MethodForecast: "forecast", PolicyWhole: "whole policy",
	}[m]
}

// Tables puts the figures into words.
func (r Result) Tables() []Table {
	table := Table{
		Title:  "Headroom against the peak of each lead time",
		Header: []string{"Quantile", "Headroom", "Waited", "Idle", "Covered", "Cost"},
		Notes: []string{
			"Waited is demand above the headroom and Idle is headroom above the demand, both in node-hours.",
			"Cost weighs the two as the quantile does (19 to 1 at 0.95). The best fixed headroom, chosen with hindsight, is 1.",
		},
	}
	for _, comparison := range r.Comparisons {
		var rows [][]string
		for _, s := range comparison.Methods {
			cost := "-"
			if s.CostRatio != nil {
				cost = strconv.FormatFloat(*s.CostRatio, 'f', 2, 64)
			}
			rows = append(rows, []string{fmt.Sprint(comparison.Quantile), s.label(), figure(s.WaitedNodeHours), figure(s.IdleNodeHours), percent(s.Coverage), cost})
		}
		table.Groups = append(table.Groups, rows)
	}
	if len(r.Policies) == 0 {
		return []Table{table}
	}
	return []Table{table, r.policyTable()}
}

func (r Result) policyTable() Table {
	table := Table{
		Title:  fmt.Sprintf("Pool %s, in whole nodes that take %s to arrive", r.Pool, Span(seconds(r.LeadSeconds))),
		Header: []string{"Quantile", "Policy", "Waited", "Idle", "Hours short", "Most placeholders"},
		Notes: []string{
			"Waited is demand that had no node and Idle is placeholders, both in node-hours.",
			"The whole policy is the windows, forecast, delays and caps. Triggers, holds and percentage are left out.",
		},
	}
	if r.Policies[0].IdleCost != nil {
		table.Header = append(table.Header, "Idle cost")
	}
	var rows [][]string
	for _, o := range r.Policies {
		row := []string{"-", o.Method.label(), figure(o.WaitedNodeHours), figure(o.IdleNodeHours), figure(o.HoursShort), strconv.Itoa(o.MostPlaceholders)}
		if o.Quantile > 0 {
			row[0] = fmt.Sprint(o.Quantile)
		}
		if o.IdleCost != nil {
			row = append(row, figure(*o.IdleCost))
		}
		rows = append(rows, row)
	}
	table.Groups = [][][]string{rows}
	return table
}
