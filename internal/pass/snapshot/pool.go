package snapshot

import (
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// Pool is what one pass knew of a pool. Nothing in it changes once it is published.
type Pool struct {
	Name string
	At   time.Time
	// Origin is where the pool is defined now. The file wins if the record defines it too.
	Origin store.Origin
	// Definition has the pool's lifecycle state, and the overrides in force.
	Definition definition.Pool
	// Config has the override, the followed workload's shape and the daemon's defaults in it.
	// A frozen pool has the last one known, which may hold no more than its name.
	Config config.Pool
	Record store.Record
	// Frozen is set while the count cannot rise. Only the count and the reason of Decision then mean anything.
	Frozen bool
	// Costly is set if the pool may take long to decide. Changes then gives up sooner.
	Costly bool

	Inputs   scheduler.Inputs
	Memory   scheduler.Memory
	Decision scheduler.Decision
	// Status has the daemon's conditions as well as the provisioner's.
	Status provisioner.Status

	// UnplacedPods is the part of Inputs.RealPods that has no node yet, under the same keys.
	UnplacedPods map[string]int

	Triggers []demand.TriggerReading
	// Forecast is nil for a pool that has none.
	Forecast *demand.ForecastReading
}

// Observation is what the pool's meter is set to. Every figure of what the pool has cost comes from that meter.
func (p *Pool) Observation(countsStarts bool) ledger.Observation {
	seen := ledger.Observation{Known: p.Status.Known}
	for _, proposal := range p.Decision.Proposals {
		if proposal.Source == SourceNodeCount || proposal.Source == SourceFloor {
			seen.Scheduled = max(seen.Scheduled, proposal.Count)
		}
	}
	for _, spare := range p.Status.Spare {
		seen.Placeholders = append(seen.Placeholders, ledger.Placeholder(spare))
	}
	if measured := p.Status.TimeToWarm; measured != nil {
		seen.TimeToWarm = measured.Seconds
	}
	if !p.Frozen {
		seen.Terms = &ledger.Terms{Team: p.Config.Team, Price: p.Config.Price(), CountsStarts: countsStarts}
	}
	return seen
}

// DecideAt looks ahead, supposing that every source keeps its present answer.
func (p *Pool) DecideAt(at time.Time) scheduler.Decision {
	if p.Frozen {
		return p.Decision
	}
	decision, _ := scheduler.Decide(p.Config.Policy, at, p.Inputs, p.Memory)
	return decision
}

// Change is a count from one instant on.
type Change struct {
	At     time.Time
	Count  int
	Reason string
}

// Changes lists up to most changes of the count before until, as DecideAt foresees them.
func (p *Pool) Changes(until time.Time, most int) []Change {
	// Bounds the work when a busy source keeps losing to a steady one.
	lookups := 100
	if p.Costly {
		lookups = 1
	}
	if p.Frozen {
		return nil
	}
	var changes []Change
	decision, count := p.Decision, p.Decision.Count
	for unchanged := 0; unchanged < lookups && len(changes) < most; unchanged++ {
		at := decision.NextChange
		if at.IsZero() || !at.Before(until) {
			break
		}
		if decision = p.DecideAt(at); decision.Count != count {
			changes = append(changes, Change{at, decision.Count, decision.Reason})
			count, unchanged = decision.Count, 0
		}
	}
	return changes
}
