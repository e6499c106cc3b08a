package scheduler

import (
	"fmt"
	"slices"
	"strings"
)

const calendarsSource = "calendars"

// missingCalendars have never loaded whole. Until they are stale, what they lack moves the count neither way; then it is empty.
type missingCalendars struct {
	names  []string
	health Health
	memory SourceMemory
}

func (p *pass) findMissingCalendars() {
	names := p.policy.MissingCalendars(p.inputs.Calendars)
	if len(names) == 0 {
		return
	}
	memory, seen := p.before.Sources[calendarsSource]
	if !seen {
		memory.Total = p.inputs.Current
	}
	health := p.unknown(calendarsSource, defaultStaleAfter, &memory)
	p.missing = missingCalendars{names, health, memory}
}

// lookWarily buys nothing for a window that a missing calendar might close.
func (p *pass) lookWarily(t timeline) point {
	open := p.look(t)
	if p.missing.health != HealthUnknown {
		return open
	}
	t.policy.Windows = slices.DeleteFunc(slices.Clone(t.policy.Windows), func(w Window) bool {
		return slices.ContainsFunc(w.Except, func(name string) bool { return slices.Contains(p.missing.names, name) })
	})
	if closed := p.look(t); closed.cause.value < open.cause.value {
		return closed
	}
	return open
}

// keepWhileCalendarsLoad stops a restart from closing a window that a slow calendar would keep open.
func (p *pass) keepWhileCalendarsLoad() {
	if len(p.missing.names) == 0 {
		return
	}
	proposal := Proposal{Source: calendarsSource, Health: p.missing.health}
	proposal.Reason = fmt.Sprintf("calendar %s has not loaded", strings.Join(p.missing.names, ", "))
	if proposal.Health == HealthUnknown {
		proposal.Total = p.missing.memory.Total
		proposal.Reason += fmt.Sprintf(", so the count stays at %d", proposal.Total)
	}
	p.remember(calendarsSource, p.missing.memory)
	p.propose(proposal)
}
