package server

import (
	"fmt"
	"slices"
	"time"

	"github.com/forewarm/forewarm/scheduler"
)

func (s *server) calendarsOf(name string) map[string]scheduler.Calendar {
	if pool := s.Board.Pool(name); pool != nil {
		return pool.Inputs.Calendars
	}
	return nil
}

// whyNoEffect says what keeps a changed count from taking effect now.
func whyNoEffect(policy scheduler.Policy, calendars map[string]scheduler.Calendar, changes patch, now time.Time) []string {
	changed := func(fields ...string) bool {
		return slices.ContainsFunc(fields, func(field string) bool { return changes[field] != nil })
	}
	spare, floor := changed("nodeCount", "spareResources"), changed("floor", "floorResources")
	var warnings []string
	for _, window := range policy.Windows {
		for _, figure := range []struct {
			name    string
			changed bool
			pools   *int
			windows *int
		}{
			{"nodeCount", spare, &policy.NodeCount, window.NodeCount},
			{"floor", floor, &policy.Floor, window.Floor},
			{"maxNodeCount", changed("maxNodeCount"), policy.MaxNodeCount, window.MaxNodeCount},
		} {
			if !figure.changed || window.Add || figure.pools == nil || figure.windows == nil || *figure.windows == *figure.pools {
				continue
			}
			if open, end := isOpen(policy, window, *figure.windows > *figure.pools, calendars, now); open {
				warnings = append(warnings, fmt.Sprintf("window %q is open%s, and its %s of %d replaces the pool's %d",
					window.Name, until(end), figure.name, *figure.windows, *figure.pools))
			}
		}
	}
	if !spare && !floor {
		return warnings
	}
	switch decision, _ := scheduler.Decide(policy, now, scheduler.Inputs{Calendars: calendars}, scheduler.Memory{}); {
	case policy.Suspended:
		warnings = append(warnings, "the pool is suspended, and has no placeholders until it is resumed")
	case decision.Cap != nil:
		warnings = append(warnings, fmt.Sprintf("%s cuts the count to %d", decision.Cap.By, decision.Cap.Count))
	}
	return warnings
}

// isOpen plans the window alone. The end is zero if it is more than a week away.
func isOpen(policy scheduler.Policy, window scheduler.Window, raises bool, calendars map[string]scheduler.Calendar, now time.Time) (open bool, end time.Time) {
	window.NodeCount, window.Floor, window.MaxNodeCount = new(1), nil, nil
	window.NodeCountPattern, window.SumOverlaps = nil, false
	alone := scheduler.Policy{Location: policy.Location, Windows: []scheduler.Window{window}}
	if raises { // only a higher figure acts early and lingers
		alone.LeadTime, alone.ScaleDownDelay = policy.LeadTime, policy.ScaleDownDelay
	}
	steps := scheduler.Plan(alone, scheduler.Interval{Start: now, End: now.Add(7 * day)}, calendars)
	if len(steps) > 1 {
		end = steps[1].At
	}
	return steps[0].NodeCount == 1, end
}
