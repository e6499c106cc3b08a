package replay

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

//go:embed report.html
var reportText string

// A chart's plot is this many units wide and high, and has about one point for each two units.
const (
	plotWidth  = 880
	plotHeight = 220
	plotPoints = 440
)

type tick struct {
	At    float64
	Label string
}

// chart is demand and its bound through time, in nodes. The paths are SVG's.
type chart struct {
	Title                 string
	Demand, Bound, Misses string
	Times, Levels         []tick
}

// bar is one method's cost, as percentages of the dearest.
type bar struct {
	Label, Cost  string
	Waited, Idle float64
}

// WriteReport writes one page that needs nothing else.
func (r Result) WriteReport(w io.Writer) error {
	page, err := template.New("report").Parse(reportText)
	if err != nil {
		return err
	}
	charts := []chart{r.chart("All that was scored", r.needs)}
	if stretch := plotPoints * 2 / 3; len(r.needs) > 2*stretch {
		worst := min(max(0, r.worstMiss()-stretch/2), len(r.needs)-stretch)
		charts = append(charts, r.chart("The last stretch", r.needs[len(r.needs)-stretch:]), r.chart("Around the worst miss", r.needs[worst:][:stretch]))
	}
	return page.Execute(w, struct {
		Result
		Charts []chart
		Bars   []bar
	}{r, charts, r.bars()})
}

func (r Result) worstMiss() (worst int) {
	short := func(n need) float64 { return n.demand + n.rise - r.Predictions[n.sample].Bound }
	for i, n := range r.needs {
		if short(n) > short(r.needs[worst]) {
			worst = i
		}
	}
	return worst
}

func (r Result) bars() (bars []bar) {
	dearest := 0.0
	for _, s := range r.chosen().Methods {
		if s.CostRatio == nil {
			return nil
		}
		b := bar{s.label(), fmt.Sprintf("%.2f", *s.CostRatio), r.Quantile * s.WaitedNodeHours, (1 - r.Quantile) * s.IdleNodeHours}
		bars, dearest = append(bars, b), max(dearest, b.Waited+b.Idle)
	}
	for i := range bars {
		bars[i].Waited, bars[i].Idle = math.Round(900*bars[i].Waited/dearest)/10, math.Round(900*bars[i].Idle/dearest)/10
	}
	return bars
}

// chart draws the highest values of each point's samples, so that thinning hides no spike.
func (r Result) chart(title string, needs []need) chart {
	at := func(n need) time.Time { return r.Predictions[n.sample].At }
	start, length := at(needs[0]), max(time.Second, at(needs[len(needs)-1]).Sub(at(needs[0])))
	x := func(t time.Time) float64 { return math.Round(10*plotWidth*float64(t.Sub(start))/float64(length)) / 10 }
	highest := 0.0
	for _, n := range needs {
		highest = max(highest, (n.demand+n.rise)/r.PerNode, r.Predictions[n.sample].Bound/r.PerNode)
	}
	levels, top := levelTicks(highest)
	y := func(demand float64) float64 { return plotHeight * (1 - demand/r.PerNode/top) }

	var demands, bounds, misses strings.Builder
	stride := (len(needs) + plotPoints - 1) / plotPoints
	var last time.Time
	for group := range slices.Chunk(needs, stride) {
		var demand, bound, missedPeak, missedBound float64
		for _, n := range group {
			own := r.Predictions[n.sample].Bound
			demand, bound = max(demand, n.demand), max(bound, own)
			if peak := n.demand + n.rise; !n.coveredBy(own-n.demand) && peak-own > missedPeak-missedBound {
				missedPeak, missedBound = peak, own
			}
		}
		// A gap breaks the lines.
		command, left := "L", x(at(group[0]))
		if last.IsZero() || at(group[0]).Sub(last) > length/100+2*seconds(r.StepSeconds) {
			command = "M"
		}
		last = at(group[len(group)-1])
		fmt.Fprintf(&demands, "%s%g %.1f", command, left, y(demand))
		fmt.Fprintf(&bounds, "%s%g %.1f", command, left, y(bound))
		if missedPeak > 0 {
			fmt.Fprintf(&misses, "M%g %.1fV%.1f", left, y(missedBound), y(missedPeak))
		}
	}
	return chart{title, demands.String(), bounds.String(), misses.String(), timeTicks(start.In(r.zone), length, x), levels}
}

// levelTicks returns round levels from zero, of which the last is at least highest.
func levelTicks(highest float64) (ticks []tick, top float64) {
	highest = max(highest, 1e-9)
	unit := math.Pow(10, math.Floor(math.Log10(highest/5)))
	for _, factor := range []float64{1, 2, 5, 10} {
		if 5*factor*unit >= highest {
			unit *= factor
			break
		}
	}
	count := math.Ceil(highest / unit)
	for level := 0.0; level <= count; level++ {
		ticks = append(ticks, tick{math.Round(plotHeight * (1 - level/count)), figure(level * unit)})
	}
	return ticks, count * unit
}

func timeTicks(start time.Time, length time.Duration, x func(time.Time) float64) (ticks []tick) {
	const most = 8
	at, layout := time.Date(start.Year(), start.Month(), start.Day(), 0, 0, 0, 0, start.Location()), "Mon 2 Jan"
	next := func() time.Time { return at.AddDate(0, 0, 1+int(length.Hours()/24/most)) }
	for _, minutes := range []int{720, 360, 180, 60, 30, 10, 1} {
		if interval := time.Duration(minutes) * time.Minute; length <= most*interval {
			next, layout = func() time.Time { return at.Add(interval) }, "2 Jan 15:04"
		}
	}
	for ; !at.After(start.Add(length)); at = next() {
		if !at.Before(start) {
			ticks = append(ticks, tick{x(at), at.Format(layout)})
		}
	}
	return ticks
}
