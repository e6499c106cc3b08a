package pass

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// frozenState belongs to a pool whose policy is not known. Its count cannot rise.
type frozenState struct {
	// kept is the part of the count that no hold accounts for. It stays when the holds end.
	kept   int
	memory scheduler.Memory
}

func (s *Pass) stepInvalid() {
	s.raise(condition.Invalid, s.Definition.Problems.Error())
	s.decideFrozen(s.frozenInputs("The count is kept, because the pool's definition is no longer valid."))
	s.onlyLower()
}

// stepRemoved keeps the pool for pruneAfter, because a truncated file is often valid YAML.
func (s *Pass) stepRemoved() {
	pruneAfter := s.Replica.Config.PruneAfter
	s.raise(condition.Removed, fmt.Sprintf(
		"The pool is not in the file. After %s of that, its objects, overrides and holds are deleted.", pruneAfter))
	if !s.HasObjects {
		s.raise(condition.Removed,
			"It has no object in a namespace that the daemon watches. Objects in any other namespace stay, and forewarm doctor lists them.")
	}
	inputs := s.frozenInputs("The count is kept until the pool is pruned, because it is no longer in the file.")
	if s.state.target != nil {
		inputs.Current = s.state.target.Count
	}
	s.decideFrozen(inputs)

	switch decision := s.pool.Decision; {
	case s.elapsed(s.state.leavingSince, pruneAfter) && s.Replica.ConfigError == nil:
		s.prune()
	case s.state.target != nil:
		s.writes.Target = &provisioner.Target{Spec: s.state.target.Spec, Count: decision.Count, Reason: decision.Reason}
		s.state.target = s.writes.Target
	default:
		s.onlyLower()
	}
}

// timeLeaving runs the clock of pruneAfter. Only a start goes by the wall clock, to take up the time that has already passed.
func (s *Pass) timeLeaving() {
	why := ""
	switch defined := s.Definition; {
	case defined.Superseded:
		why = "superseded"
	case defined.State == definition.Removed, defined.State == definition.Invalid && defined.WarmPool != nil && s.HasObjects:
		why = string(defined.State)
	}
	if why != s.state.leaving {
		s.state.leaving, s.state.leavingSince = why, s.Steady
		if s.state.last == nil && why == s.Stored.Leaving.Why {
			s.state.leavingSince = s.Steady.Add(-max(0, s.Now.Sub(s.Stored.Leaving.Since)))
		}
	}
}

func (s *Pass) storeLeaving() {
	if s.state.leaving == s.Stored.Leaving.Why || s.writes.Remove != nil || s.Stored.Err != nil || s.StoreProblem != nil {
		return
	}
	s.writes.Record = cmp.Or(s.writes.Record, &RecordUpdate{Owner: s.Definition.Identity(), OnlyLeaving: true})
	s.writes.Record.Leaving = &store.Leaving{}
	if s.state.leaving != "" {
		// Rounded, so that a write that fails stays the same and keeps its back-off.
		s.writes.Record.Leaving = &store.Leaving{Why: s.state.leaving, Since: s.Now.Add(s.state.leavingSince.Sub(s.Steady)).UTC().Round(time.Second)}
	}
}

func (s *Pass) stepUnreadable() {
	s.raise(condition.RecordUnreadable,
		fmt.Sprintf("ConfigMap %s/%s: %v.", s.Replica.Namespace, s.RecordName, s.Stored.Err))
	inputs := s.frozenInputs("The count is kept, because the pool's stored record cannot be read.")
	inputs.NoFall = inputs.NoRise
	// The API cannot store a suspension in such a record, so the file's is the way to stop the pool.
	policy := scheduler.Policy{Suspended: s.Definition.Config.Policy.Suspended, MaxNodeCount: new(math.MaxInt32)}
	s.pool.Config.Policy.Suspended = policy.Suspended
	s.pool.Decision, _ = scheduler.Decide(policy, s.Now, s.withBounds(inputs), scheduler.Memory{})
	s.onlyLower()
}

func (s *Pass) prune() {
	if s.StoreProblem == nil {
		s.writes.Remove = new(s.Stored)
	}
}

func (s *Pass) frozenInputs(reason string) scheduler.Inputs {
	inputs := s.inputs()
	inputs.NoRise = reason
	if !s.HasObjects && s.state.last != nil {
		inputs.Current = s.state.last.Decision.Count
	}
	return inputs
}

// decideFrozen lets a suspension, a cap or the end of a hold lower the count.
func (s *Pass) decideFrozen(inputs scheduler.Inputs) {
	if s.state.frozen == nil {
		s.state.frozen = &frozenState{kept: s.countWithoutHolds(inputs.Current)}
	}
	frozen := *s.state.frozen // a copy, since the last pass's state must not change
	safeguards := s.Definition.Config.Policy
	s.pool.Config.Policy.Suspended = safeguards.Suspended
	policy := scheduler.Policy{
		Suspended: safeguards.Suspended, MaxNodeCount: cmp.Or(safeguards.MaxNodeCount, new(math.MaxInt32)), LeadTime: s.pool.Config.Policy.LeadTime,
	}
	inputs.Readings = []scheduler.Reading{{Source: "kept count", Known: true, Total: frozen.kept}}
	s.pool.Decision, frozen.memory = scheduler.Decide(policy, s.Now, s.withBounds(inputs), frozen.memory)
	s.state.frozen = &frozen
}

// countWithoutHolds is exact if this process has decided the pool. After a restart, a count that the stored
// holds are enough for is taken to be theirs.
func (s *Pass) countWithoutHolds(current int) (count int) {
	if last := s.state.last; last != nil && !last.Frozen {
		for _, proposal := range last.Decision.Proposals {
			if proposal.Source != snapshot.SourceHolds && !proposal.ObserveOnly {
				count = max(count, proposal.Count)
			}
		}
		return count
	}
	for _, hold := range s.Stored.Holds {
		if !hold.StartAt.After(s.Now) {
			count += hold.NodeCount + hold.Floor
		}
	}
	if count >= current {
		return 0
	}
	return current
}

// settleFrozen gives the snapshot the best that is known of the pool's settings.
func (s *Pass) settleFrozen() {
	s.pool.Frozen = true
	switch {
	case s.state.last != nil:
		s.pool.Config = s.state.last.Config
	case s.Stored.Err != nil:
		s.pool.Config = withDefaults(s.Definition.Config, s.Input)
	default:
		s.pool.Config = withDefaults(s.pool.Config, s.Input)
	}
	s.pool.Config = withWarmPoolDefaults(s.pool.Config, s.Replica.Config)
	// The ledger knows whose the pool is after a restart, and after its team has had a new name.
	if _, named := s.Replica.Config.Team(s.pool.Config.Team); !named {
		s.pool.Config.Team = cmp.Or(s.LastTerms.Team, s.pool.Config.Team)
	}
	// After a restart, only the ledger knows what a frozen pool may spend.
	if s.state.last == nil {
		pool, last := &s.pool.Config, s.LastTerms
		pool.CostPerHour = cmp.Or(pool.CostPerHour, last.CostPerHour)
		pool.Budget = cmp.Or(pool.Budget, config.Budget{Daily: last.DailyBudget, Monthly: last.MonthlyBudget})
	}
}

// onlyLower is the write for a pool whose objects cannot be rendered.
func (s *Pass) onlyLower() {
	s.state.target = nil
	if decision := s.pool.Decision; decision.Count < s.Current || s.ShrinksInSteps {
		s.writes.Lower = &provisioner.Target{Count: min(decision.Count, s.Current), Reason: decision.Reason}
	}
}
