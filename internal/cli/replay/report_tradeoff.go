package replay

import (
	"fmt"
	"math"
	"strings"
)

// fixedPoints is about how many fixed counts make up their line.
const fixedPoints = 40

// tradeOff is the chart of waiting against idle cost. The paths are SVG's.
type tradeOff struct {
	IdleUnit      string
	Fixed, Policy string
	Points        []point
	Idle, Waited  []tick
}

type point struct {
	X, Y         float64
	Label, Class string
}

func (r Result) tradeOff() tradeOff {
	chart, idle := tradeOff{IdleUnit: "idle node-hours"}, func(o Outcome) float64 { return o.IdleNodeHours }
	if cost := r.Bill.SameWaiting.IdleCost; cost != nil && *cost > 0 {
		chart.IdleUnit, idle = "idle cost", func(o Outcome) float64 { return *o.IdleCost }
	}
	widest := max(idle(r.Bill.BestFixed), idle(r.Bill.SameWaiting))
	for _, o := range r.Policies {
		widest = max(widest, idle(o))
	}
	var right, top float64
	chart.Idle, right = levelTicks(widest)
	for i := range chart.Idle {
		chart.Idle[i].At = math.Round(plotWidth * float64(i) / float64(len(chart.Idle)-1))
	}
	chart.Waited, top = levelTicks(r.Policies[0].WaitedNodeHours)
	place := func(o Outcome, label, class string) point {
		return point{math.Round(plotWidth * idle(o) / right), math.Round(plotHeight * (1 - o.WaitedNodeHours/top)), label, class}
	}
	line := func(outcomes []Outcome) string {
		var corners []string
		for _, o := range outcomes {
			p := place(o, "", "")
			corners = append(corners, fmt.Sprintf("%g %g", p.X, p.Y))
		}
		if len(corners) == 0 {
			return ""
		}
		return "M" + strings.Join(corners, "L")
	}

	var fixed []Outcome
	most := int(right / idle(r.fixed.of(1)))
	for count := 0; count <= most; count += 1 + most/fixedPoints {
		fixed = append(fixed, r.fixed.of(count))
	}
	chart.Fixed, chart.Policy = line(fixed), line(r.forecasts())
	chart.Points = []point{place(r.Bill.BestFixed, fmt.Sprintf("fixed %d", r.Bill.BestFixed.MostPlaceholders), "fixed")}
	if same := r.Bill.SameWaiting; same.MostPlaceholders != r.Bill.BestFixed.MostPlaceholders {
		chart.Points = append(chart.Points, place(same, fmt.Sprintf("fixed %d", same.MostPlaceholders), "fixed"))
	}
	for _, o := range r.Policies {
		switch {
		case o.Method == MethodPolicy:
			chart.Points = append(chart.Points, place(o, fmt.Sprint(o.Quantile), "policy"))
		case o.Method == MethodWindows && o.IdleNodeHours > 0:
			chart.Points = append(chart.Points, place(o, "windows", "policy"))
		}
	}
	return chart
}
