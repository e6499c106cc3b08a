package scheduler

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

const calendarsSource = "calendars"

// missingCalendars have never loaded whole. Nothing is bought that they might forbid, and until they are stale, nothing is dropped that they might ask for.
type missingCalendars []string

// waitsFor reports whether any of the calendars is missing.
func (m missingCalendars) waitsFor(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(m, name) })
}

// mightOpen reports whether a missing calendar could open the window.
func (m missingCalendars) mightOpen(w Window) bool {
	name, onCalendar := w.When.(OnCalendar)
	return onCalendar && m.waitsFor(string(name)) || m.waitsFor(w.During...)
}

// opened is the window as it would be if the missing calendars held every instant that opens it.
func (m missingCalendars) opened(w Window, now time.Time) Window {
	if name, onCalendar := w.When.(OnCalendar); onCalendar && m.waitsFor(string(name)) {
		w.When, w.NodeCountPattern, w.SumOverlaps = Once{now.Add(-8 * day), now.Add(400 * day)}, nil, false
	}
	if m.waitsFor(w.During...) {
		w.During = nil
	}
	return w
}

// lookWithoutMissing buys nothing that a missing calendar might take away, by closing a window or by opening a lower one.
func (p *pass) lookWithoutMissing(t timeline) point {
	known := p.look(t)
	if len(p.missing) == 0 {
		return known
	}
	var windows []Window
	for _, w := range t.policy.Windows {
		lowers := !w.Add && t.figure(w) != nil && *t.figure(w) < known.cause.value
		if lowers && p.missing.mightOpen(w) {
			windows = append(windows, p.missing.opened(w, p.now))
		} else if lowers || !p.missing.waitsFor(w.Except...) {
			windows = append(windows, w)
		}
	}
	t.policy.Windows = windows
	if least := p.look(t); least.cause.value < known.cause.value {
		p.withheld[t.name] = known.cause.value
		return least
	}
	return known
}

// capWithoutMissing lets the count rise no further than a cap that a missing calendar might set. It never lifts a cap.
func (p *pass) capWithoutMissing(t timeline) int {
	least := p.lookWithoutMissing(t).cause.value
	return max(least, min(p.withheld[t.name], p.inputs.Current))
}

// mostUnknown bounds what the schedule could ask for once the missing calendars have loaded.
func (p *pass) mostUnknown() int {
	most := max(p.withheld["nodeCount"], p.withheld["floor"])
	for _, w := range p.policy.Windows {
		if !p.missing.mightOpen(w) && !p.missing.waitsFor(w.Except...) {
			continue
		}
		if w.NodeCountPattern != nil || w.SumOverlaps {
			return math.MaxInt
		}
		if w.NodeCount != nil || w.Floor != nil {
			most = max(most, p.policy.most(p.policy.NodeCount, nodeCountOf), p.policy.most(p.policy.Floor, floorOf))
		}
	}
	return most
}

// keepWhileCalendarsLoad stops a restart from closing a window that a slow calendar would keep open. It keeps only
// a count that the calendar could be the reason for, so that a released hold still takes effect.
func (p *pass) keepWhileCalendarsLoad() {
	if len(p.missing) == 0 {
		return
	}
	explainsCount := func(other Proposal) bool {
		return other.Source != "nodeCount" && other.Source != "floor" && !other.ObserveOnly && other.Count >= p.inputs.Current
	}
	memory, seen := p.before.Sources[calendarsSource]
	if !seen && !slices.ContainsFunc(p.decision.Proposals, explainsCount) {
		memory.Total = p.inputs.Current
	}
	proposal := Proposal{Source: calendarsSource, Health: p.unknown(calendarsSource, defaultStaleAfter, &memory)}
	proposal.Reason = fmt.Sprintf("calendar %s has not loaded", strings.Join(p.missing, ", "))
	proposal.Total = min(memory.Total, p.mostUnknown())
	if proposal.Health == HealthStale {
		// A window that is open by all that is known runs to its end, and does not open again.
		memory.Total = min(memory.Total, max(0, p.withheld["nodeCount"], p.withheld["floor"]-p.inputs.RealPods[""]))
		proposal.Total = memory.Total
	}
	proposal.Reason += fmt.Sprintf(", so the count stays at %d", proposal.Total)
	p.remember(calendarsSource, memory)
	p.propose(proposal)
}
