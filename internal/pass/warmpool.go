package pass

import (
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/store"
)

// deletionGrace covers a watch that has not yet seen a new WarmPool, whose record another replica has written.
// The garbage collector removes a deleted WarmPool's objects without it.
const deletionGrace = 5 * time.Second

// withoutPredecessor drops the state and the record that an earlier WarmPool of the same name has left.
func withoutPredecessor(state State, in Input) (State, Input) {
	if owner := in.Definition.Identity().UID; owner != "" && owner != state.Definition.Identity().UID {
		state = State{}
	}
	in.Stored.Record = in.Definition.Record
	return state, in
}

// withWarmPoolDefaults gives even a WarmPool that does not resolve its namespace and its team.
func withWarmPoolDefaults(pool config.Pool, file *config.File) config.Pool {
	if w, ok := config.WarmPoolNamed(pool.Name); ok && pool.Team == "" {
		team, _ := file.TeamOf(w.Namespace)
		pool.Spec.Namespace, pool.Team = w.Namespace, team.Name
	}
	return pool
}

func (s *Pass) noteWarmPool() {
	if s.writes.Target != nil {
		s.writes.WarmPool = s.Definition.WarmPool
	}
	if problems := s.Definition.SpecProblems; len(problems) > 0 {
		s.raise(condition.SpecIgnored, problems.Error())
	}
}

// withdraw removes the objects of a WarmPool that has no usable spec, or a permission could never be taken back.
// It waits as for a pool that has left the file.
func (s *Pass) withdraw() {
	if s.state.leaving == string(definition.Invalid) && s.elapsed(s.state.leavingSince, s.Replica.Config.PruneAfter) && s.Replica.ConfigError == nil {
		s.writes = Writes{Remove: &store.Stored{}} // its holds stay
	}
}

// stepTerminated shows nothing, and removes what is left.
func (s *Pass) stepTerminated() {
	s.pool, s.state = nil, State{Definition: s.Definition, terminatedSince: s.since(s.state.terminatedSince, true)}
	if s.Definition.Origin != store.OriginWarmPool || s.elapsed(s.state.terminatedSince, deletionGrace) {
		s.prune()
		s.wake = 0
	}
}
