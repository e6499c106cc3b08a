package pass

import (
	"cmp"

	"github.com/forewarm/forewarm/scheduler"
)

// withBounds adds what budgets and the team's caps mean for the pool, once its settings are in the snapshot.
func (s *step) withBounds(inputs scheduler.Inputs) scheduler.Inputs {
	if s.Bounds == nil {
		return inputs
	}
	// After a restart, only the ledger knows whose a frozen pool is.
	if s.pool.Frozen && s.state.last == nil {
		s.pool.Config.Team = cmp.Or(s.pool.Config.Team, s.LastTeam)
	}
	bounds := s.Bounds(s.pool.Config, s.Replica.Config)
	bounds.Problem.AddTo(&s.conditions)
	inputs.Caps, inputs.NoRise = append(inputs.Caps, bounds.Caps...), cmp.Or(inputs.NoRise, bounds.NoRise)
	return inputs
}
