package forecast

import (
	"slices"
	"time"
)

// outlookDays is how many earlier days shape the outlook.
const outlookDays = 5

// Outlook sketches the next day for a chart, with a point about every interval. Demand is the highest until the next
// point, and Bound the highest until a lead time after that, plus the usual margin. Each is the median over the last few
// days of the same kind, so a short spike that recurs keeps its time and height. Times that no earlier day covers are left out.
func (m *Model) Outlook(interval time.Duration) []Prediction {
	stride, calendar := m.options.steps(interval), days{options: m.options}
	outlook := make([]Prediction, 0, m.options.steps(day)/stride)
	// Points on round times stay where they are from one call to the next.
	first := stride - int(m.last.Sub(m.last.Truncate(time.Duration(stride)*m.options.Step))/m.options.Step)
	for ahead := first; ahead <= m.options.steps(day); ahead += stride {
		point := Prediction{At: m.last.Add(time.Duration(ahead) * m.options.Step), Method: m.latest.Method}
		calendar.moveTo(point.At)
		alike := func(back int) bool { return calendar.comparable(back) && calendar.off(back) == calendar.off(0) }
		if m.sketch(&point, ahead, stride, &calendar, alike) || m.sketch(&point, ahead, stride, &calendar, func(int) bool { return true }) {
			outlook = append(outlook, point)
		}
	}
	return outlook
}

// sketch fills in the point that lies so many steps ahead from the days that suit, and reports whether any did.
func (m *Model) sketch(point *Prediction, ahead, stride int, calendar *days, suits func(back int) bool) bool {
	demands, bounds := make([]float32, 0, outlookDays), make([]float32, 0, outlookDays)
	for back := 1; back <= pastDays && len(demands) < outlookDays; back++ {
		step := len(m.history) - 1 + ahead - calendar.lag[back]
		if step < 0 || step >= len(m.history) || missing(m.history[step]) || !suits(back) {
			continue
		}
		highest := func(steps int) float32 { return highestOf(m.history[step:min(len(m.history), step+steps)]) }
		demands, bounds = append(demands, highest(stride)), append(bounds, highest(stride+m.options.horizon()))
	}
	if len(demands) == 0 {
		return false
	}
	slices.Sort(demands)
	slices.Sort(bounds)
	point.Demand, point.Bound = float64(demands[len(demands)/2]), float64(bounds[len(bounds)/2])
	if t := m.experts.tracker; t != nil {
		point.Bound += max(0, m.experts.margin*t.errors[2].value)
	}
	return true
}
