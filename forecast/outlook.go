package forecast

import "time"

// outlookDays is how many earlier days shape the outlook.
const outlookDays = 5

// Outlook sketches the next day for a chart, with a point about every interval. Demand is the mean at that time on the
// last few days of the same kind, and Bound is their highest peak. Times that no earlier day covers are left out.
func (m *Model) Outlook(interval time.Duration) []Prediction {
	var outlook []Prediction
	stride, calendar := m.options.steps(interval), days{options: m.options}
	for ahead := stride; ahead <= m.options.steps(day); ahead += stride {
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
	demand := newAverage(outlookDays)
	for back := 1; back <= pastDays && demand.seen < outlookDays; back++ {
		step := len(m.history) - 1 + ahead - calendar.lag[back]
		if step < 0 || step >= len(m.history) || missing(m.history[step]) || !suits(back) {
			continue
		}
		end := min(len(m.history), step+stride+m.options.horizon())
		demand.add(float64(min(m.history[step], m.experts.ceiling)))
		point.Bound = max(point.Bound, float64(min(highestOf(m.history[step:end]), m.experts.ceiling)))
	}
	point.Demand = min(demand.value, point.Bound)
	return demand.seen > 0
}
