package scheduler

import (
	"fmt"
	"time"
)

// Decision is a pool's count and the reasons for it.
type Decision struct {
	Count     int        `json:"count"`
	Proposals []Proposal `json:"proposals"`
	// Winner is the source of the largest request; it is empty when nothing asks for any.
	Winner string `json:"winner,omitempty"`
	// Request is what the pool would have without Inputs.Caps. A shared cap is divided by it.
	Request int `json:"-"`
	// MaxCount is the most that any source could be granted now.
	MaxCount int `json:"maxCount"`
	// Cap is set when the winner was cut.
	Cap    *Cap   `json:"cap,omitempty"`
	Reason string `json:"reason"`
	// NextChange is when time alone next moves a proposal or the cap; zero is not within a year, or a day beside a CronJob that runs all day.
	NextChange time.Time `json:"nextChange,omitzero"`
	// ValidUntil is when to decide again. It comes before NextChange if only the wording changes.
	ValidUntil time.Time `json:"-"`
	// HoldCounts is what each hold in force asks for, by id. Real pods count toward the earlier of Inputs.Holds first.
	HoldCounts map[string]int `json:"-"`
}

// Proposal is what one source asks for.
type Proposal struct {
	// Source is nodeCount, floor, holds, calendars, or the Source of a Reading.
	Source string `json:"source"`
	Total  int    `json:"total"`
	InUse  int    `json:"inUse"`
	// Count is Total less InUse, and never below zero.
	Count  int    `json:"count"`
	Health Health `json:"health"`
	// ObserveOnly marks a proposal that is shown but cannot win.
	ObserveOnly bool   `json:"observeOnly,omitempty"`
	Reason      string `json:"reason"`
}

// Health says how far a proposal's figures can be trusted.
type Health string

// A source is HealthUnknown while it is loading or failing, and keeps its last good figures.
// After its StaleAfter it is HealthStale, and asks for nothing.
const (
	HealthOK      Health = "ok"
	HealthUnknown Health = "unknown"
	HealthStale   Health = "stale"
)

// defaultStaleAfter is how long calendars and real pods may stay unknown.
const defaultStaleAfter = 15 * time.Minute

// pass gathers one Decision.
type pass struct {
	policy        Policy
	now           time.Time
	inputs        Inputs
	before, after Memory
	decision      Decision
	missing       missingCalendars
	// withheld gives the known value of each timeline that lookWithoutMissing has lowered.
	withheld map[string]int
	// needed is the most that a Reading asks for with Needed.
	needed int
	// horizon is how far ahead the timelines are searched for a change.
	horizon time.Duration
}

// Decide returns the pool's count at now, and the Memory for the next call. It changes none of its arguments.
func Decide(policy Policy, now time.Time, inputs Inputs, memory Memory) (Decision, Memory) {
	var p pass
	// The search widens only until something changes, so that a steady calendar is not read a year ahead for nothing.
	for _, horizon := range []time.Duration{time.Hour, day, 8 * day, 370 * day} {
		p = pass{policy: policy, now: now.Round(0), inputs: inputs, before: memory, horizon: horizon}
		p.decide()
		if next := p.decision.NextChange; len(policy.Windows) == 0 || policy.LookAhead > 0 && horizon >= policy.LookAhead || !next.IsZero() && next.Before(p.now.Add(horizon)) {
			break
		}
		if horizon == day && policy.runsAllDay(p.now) {
			break
		}
	}
	return p.decision, p.after
}

func (p *pass) decide() {
	nodeCount, floor, maxNodeCount := p.policy.timelines(p.inputs.Calendars)
	if p.missing = p.policy.MissingCalendars(p.inputs.Calendars); len(p.missing) > 0 {
		p.withheld = map[string]int{}
	}

	spare := p.lookWithoutMissing(nodeCount)
	p.propose(Proposal{Source: nodeCount.name, Total: spare.cause.value, Health: HealthOK, Reason: nodeCount.explain(spare)})
	if floor.base > 0 || floor.hasWindows() {
		p.proposeFloor(floor)
	}
	p.proposeHolds()
	for _, reading := range p.inputs.Readings {
		p.proposeReading(reading)
	}
	p.keepWhileCalendarsLoad()

	p.choose(p.policy.ceiling(p.capWithoutMissing(maxNodeCount)))
}

// look gives a timeline's present point. It notes when the value or its reason next changes, as far as the horizon.
func (p *pass) look(t timeline) (present point) {
	if !t.hasWindows() {
		return point{cause: &segment{value: t.base, base: true}}
	}
	end := p.now.Add(p.horizon)
	p.decision.ValidUntil = Earliest(p.decision.ValidUntil, end)
	for next := range t.rampedPoints(Interval{p.now, end}) {
		if present.cause == nil {
			present = next
			continue
		}
		p.decision.ValidUntil = Earliest(p.decision.ValidUntil, next.at)
		if next.cause.value != present.cause.value {
			p.changesAt(next.at)
			break
		}
	}
	return present
}

func (p *pass) changesAt(at time.Time) {
	p.decision.NextChange = Earliest(p.decision.NextChange, at.UTC())
	p.decision.ValidUntil = Earliest(p.decision.ValidUntil, at)
}

func (p *pass) propose(proposal Proposal) {
	proposal.Count = max(0, proposal.Total-proposal.InUse)
	if proposal.InUse > 0 && proposal.Total > 0 {
		proposal.Reason += fmt.Sprintf(", less %d in use", proposal.InUse)
	}
	p.decision.Proposals = append(p.decision.Proposals, proposal)
}

func (p *pass) proposeFloor(floor timeline) {
	floor, spent := p.lessFinished(floor)
	least := p.lookWithoutMissing(floor)
	// Finished pods are shown as part of what is in use, as for a hold.
	finished, written := finishedAt(least, spent), *least.cause
	written.value += finished
	least.cause = &written
	proposal := Proposal{Source: floor.name, Total: least.cause.value, Health: HealthOK, Reason: floor.explain(least)}
	inUse, known := p.inputs.RealPods[""]
	proposal.InUse = inUse + finished
	if !known && proposal.Total > 0 {
		p.withoutRealPods(&proposal, proposal.Total)
	}
	p.propose(proposal)
}

// withoutRealPods cuts a proposal's floors, of which nobody knows how much is in use, to what the
// cluster already holds. That neither drops capacity nor buys it twice.
func (p *pass) withoutRealPods(proposal *Proposal, floors int) {
	certain := proposal.Total - floors
	memory := SourceMemory{}
	proposal.Health = p.unknown(proposal.Source, defaultStaleAfter, &memory)
	p.remember(proposal.Source, memory)
	if proposal.Health == HealthStale {
		proposal.Total = certain
	} else {
		proposal.Total = max(certain, min(proposal.Total, p.inputs.Current+proposal.InUse))
	}
	proposal.Reason += ", but its real pods are not known"
}

// choose takes the largest request, and the first of equals.
func (p *pass) choose(ceiling Cap) {
	winner := p.decision.Proposals[0]
	for _, proposal := range p.decision.Proposals[1:] {
		explainsZero := winner.Total == 0 && proposal.Total > 0
		if !proposal.ObserveOnly && (proposal.Count > winner.Count || explainsZero) {
			winner = proposal
		}
	}
	if winner.Count > 0 {
		p.decision.Winner = winner.Source
	}
	p.grant(winner, ceiling)
}

// grant holds the winning request between the caps and the count that may not fall.
func (p *pass) grant(winner Proposal, ceiling Cap) {
	inputs, decision := p.inputs, &p.decision
	if inputs.NoRise != "" && inputs.Current < ceiling.Count {
		ceiling = Cap{By: "frozen", Count: inputs.Current}
	}
	wanted := winner.Count
	if inputs.NoFall != "" {
		wanted = max(wanted, inputs.Current)
	}
	decision.Request = min(wanted, ceiling.Count)
	ceiling = p.lowest(ceiling, inputs.Caps)

	decision.Count, decision.MaxCount, decision.Cap = min(wanted, ceiling.Count), ceiling.Count, ceiling.cutting(winner.Count)
	switch {
	case decision.Count > winner.Count:
		decision.Reason = inputs.NoFall
	case inputs.NoRise != "" && decision.Count == inputs.Current:
		decision.Reason = inputs.NoRise
	default:
		decision.Reason = sentence(winner.Reason, decision.Cap)
	}
}

// Cap is an upper bound on the count.
type Cap struct {
	// By is maxNodeCount, limits, suspended, frozen for Inputs.NoRise, or that of one of Inputs.Caps.
	By    string `json:"by"`
	Count int    `json:"count"`
	// Until is when one of Inputs.Caps ends; zero is never.
	Until time.Time `json:"until,omitzero"`
	// SpareOnly lets through what a Reading asks for pods that have no other way to a node.
	SpareOnly bool `json:"-"`
}

// lowest gives the lowest of the ceiling and the caps that are in force, and notes when that may change.
func (p *pass) lowest(ceiling Cap, caps []Cap) Cap {
	for _, outside := range caps {
		if outside.SpareOnly {
			outside.Count = max(outside.Count, p.needed)
		}
		if outside.Count < ceiling.Count && (outside.Until.IsZero() || outside.Until.After(p.now)) {
			ceiling = outside
		}
	}
	p.changesAt(ceiling.Until)
	return ceiling
}

func (p Policy) ceiling(maxNodeCount int) Cap {
	switch {
	case p.Suspended:
		return Cap{By: "suspended"}
	case p.Limit != nil && *p.Limit < maxNodeCount:
		return Cap{By: "limits", Count: *p.Limit}
	default:
		return Cap{By: "maxNodeCount", Count: maxNodeCount}
	}
}

// cutting returns the cap if it cuts the request. A suspension is worth saying even if nothing asks.
func (c Cap) cutting(request int) *Cap {
	if request <= c.Count && c.By != "suspended" {
		return nil
	}
	return &c
}
