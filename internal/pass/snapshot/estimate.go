package snapshot

import (
	"slices"

	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/scheduler"
)

// Outlook is the next day of demand: the live forecast until the lead time has passed, and then the model's sketch.
func (p *Pool) Outlook() []demand.ForecastPoint {
	live := p.Forecast
	switch {
	case live == nil:
		return nil
	case !live.Known:
		return live.Outlook
	}
	outlook := []demand.ForecastPoint{{At: p.At, Demand: live.Demand, Bound: live.Bound}}
	for _, point := range live.Outlook {
		if point.At.Before(p.At.Add(p.Config.Policy.LeadTime)) {
			point.Bound = max(point.Bound, live.Bound)
		}
		if point.At.After(p.At) {
			outlook = append(outlook, point)
		}
	}
	return outlook
}

// Estimate lists up to most changes of the count if demand follows the Outlook, and the other sources keep their
// answers. It reports false unless a forecast acts on the pool.
func (p *Pool) Estimate(most int) (changes []Change, acts bool) {
	settings, outlook, inputs := p.Config.Forecast, p.Outlook(), p.Inputs
	own := slices.IndexFunc(inputs.Readings, func(r scheduler.Reading) bool { return r.Source == SourceForecast })
	if own < 0 || len(outlook) < 2 || p.Frozen || p.Config.Spec.DisablePlaceholders || settings.ObserveOnly || !p.Forecast.Known {
		return nil, false
	}
	inputs.Readings = slices.Clone(inputs.Readings)
	decision, memory := p.Decision, p.Memory
	// The limit on decisions bounds the work when a busy schedule keeps losing to the forecast.
	for next, decisions := 1, 0; next < len(outlook) && len(changes) < most && decisions < 10*most; decisions++ {
		at, count := decision.NextChange, decision.Count
		if point := outlook[next]; at.IsZero() || !at.Before(point.At) {
			inputs.Readings[own] = demand.ForecastReading{Known: true, Target: point.Bound, Served: point.Demand}.Proposal(*settings)
			at, next = point.At, next+1
		}
		if decision, memory = scheduler.Decide(p.Config.Policy, at, inputs, memory); decision.Count != count {
			changes = append(changes, Change{at, decision.Count, decision.Reason})
		}
	}
	return changes, true
}
