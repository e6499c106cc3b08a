// Package pass is one look at one pool: state, observations and the time in; new state, snapshot, writes and
// the next wake-up out. It does no I/O, reads no clock and calls nothing back.
//
// The daemon calls Needs, Begin, Step and Finish in that order, and looks up between them what the next one takes.
package pass

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// State is what one pass of a pool leaves for the next. The zero value is a daemon that has just started.
type State struct {
	// Definition is the last pass's.
	Definition definition.Pool

	last   *snapshot.Pool
	shape  *workload.Shape
	sample *fit.Sample
	fill   fillState
	// target is the last that could be rendered. A removed pool's objects are still repaired from it.
	target *provisioner.Target
	memory memoryState
	lead   store.LeadTime
	frozen *frozenState
	// leaving is why pruneAfter is running, if it is.
	leaving string
	// These are readings of Input.Steady. Each is zero unless the pool's definition is in that state.
	leavingSince, terminatedSince time.Time
}

// Input is all that a pass may know.
type Input struct {
	// Now is the wall clock. Steady measures elapsed time, so a step of the wall clock does not move it.
	Now, Steady time.Time
	Replica     snapshot.Daemon
	Definition  definition.Pool

	Stored store.Stored
	// RecordName is the record's ConfigMap, and StoreProblem why the record may be out of date.
	RecordName   string
	StoreProblem error

	// Current is the count in the cluster, if HasObjects.
	Current    int
	HasObjects bool
	// ShrinksInSteps is set if one of the objects needs further writes after its count has fallen.
	ShrinksInSteps bool
	// LastTerms are the pool's in the ledger.
	LastTerms ledger.Terms
	// WriteFailure is why the pool's latest writes were not carried out.
	WriteFailure error

	// Seen is the sources' answer to Needs. Only an active pool has one.
	Seen demand.Observations
}

// Output is all that a pass causes.
type Output struct {
	State State
	// Snapshot is nil for a pool that is not to be shown.
	Snapshot *snapshot.Pool
	// Writes are for the leader to carry out.
	Writes Writes
	// Wake is how long until time alone calls for another pass; zero is never.
	Wake time.Duration
}

// Writes are what the cluster should be brought to. The zero value writes nothing.
type Writes struct {
	Target *provisioner.Target
	// Lower is a count with no spec, for the objects as they are.
	Lower  *provisioner.Target
	Record *RecordUpdate
	// Remove is the record of a pool that is to go, with its objects.
	Remove *store.Stored
	// WarmPool is the one that Target comes from, if any.
	WarmPool *definition.WarmPool
}

// A Pass gathers one Output.
type Pass struct {
	Input
	bounds     budget.Bounds
	state      State
	pool       *snapshot.Pool
	conditions []metav1.Condition
	// knownSize is the size that a fillNode pool had before this pass, in which its real pods were counted.
	knownSize *store.NodeSize
	// countedIn is the placeholder in which the real pods were counted. It is nil if they were not.
	countedIn corev1.ResourceList
	writes    Writes
	wake      time.Duration
}

// Begin works out the settings that the pool is decided on. No part of a pass changes its arguments.
func Begin(state State, in Input) Pass {
	state, in = withoutPredecessor(state, in)
	s := Pass{Input: in, state: state}
	s.pool = &snapshot.Pool{Name: in.Definition.Name, At: in.Now, Origin: in.Definition.Origin, Definition: in.Definition, Record: in.Stored.Record}
	switch in.Definition.State {
	case definition.Active:
		s.settleActive()
	case definition.Invalid, definition.Removed, definition.Unreadable:
		s.settleFrozen()
	}
	return s
}

// Settings gives the pool as Step will decide it, with its shape and its size. It reports false if there is nothing to decide.
func (s *Pass) Settings() (config.Pool, bool) {
	return s.pool.Config, s.Definition.State != definition.Absent && s.Definition.State != definition.Terminated
}

// Step decides the count and the writes, within what budgets and the team's caps allow those settings.
// It gives the snapshot so far, or nil for a pool that is not to be shown.
func (s *Pass) Step(bounds budget.Bounds) *snapshot.Pool {
	s.bounds, s.state.Definition = bounds, s.Definition
	s.timeLeaving()
	for _, override := range s.Definition.Overrides {
		s.wakeAt(override.ExpiresAt)
	}

	switch s.Definition.State {
	case definition.Absent:
		*s = Pass{}
		return nil
	case definition.Terminated:
		s.stepTerminated()
		return nil
	case definition.Active:
		s.stepActive()
		s.noteWarmPool()
	case definition.Invalid:
		s.stepInvalid()
		s.withdraw()
	case definition.Removed:
		s.stepRemoved()
	case definition.Unreadable:
		s.stepUnreadable()
	}
	s.storeLeaving()
	s.wakeAt(s.pool.Decision.ValidUntil)
	return s.pool
}

// Finish ends the pass with the cluster's status at the count that Step decided.
func (s *Pass) Finish(status provisioner.Status) Output {
	if s.pool != nil {
		s.addStatus(status)
		s.state.last = s.pool
	}
	return Output{State: s.state, Snapshot: s.pool, Writes: s.writes, Wake: s.wake}
}

// holdsOf returns the holds that have not expired.
func holdsOf(in Input) (holds []scheduler.Hold) {
	for _, hold := range in.Stored.LiveHolds(in.Now) {
		if in.Definition.Config.Spec.Backend.Traits().WholeNodes {
			hold.PodSelector = "" // every floor counts the busy nodes
		}
		holds = append(holds, scheduler.Hold{
			ID: hold.ID, Interval: scheduler.Interval{Start: hold.StartAt, End: hold.ExpiresAt},
			NodeCount: hold.NodeCount, Floor: hold.Floor, Selector: hold.PodSelector, NoRefill: hold.NoRefill,
		})
	}
	return holds
}

// inputs are those that every decision has, whatever the pool's state.
func (s *Pass) inputs() scheduler.Inputs {
	inputs := scheduler.Inputs{Current: s.Current, Holds: holdsOf(s.Input)}
	if s.StoreProblem != nil {
		inputs.NoFall = "The count is kept, because the stored holds cannot be read."
	}
	return inputs
}

// withBounds adds what budgets and the team's caps mean for the pool.
func (s *Pass) withBounds(inputs scheduler.Inputs) scheduler.Inputs {
	s.bounds.Problem.AddTo(&s.conditions)
	inputs.Caps, inputs.NoRise = append(inputs.Caps, s.bounds.Caps...), cmp.Or(inputs.NoRise, s.bounds.NoRise)
	return inputs
}

// since keeps the start of a stretch that goes on, and is zero outside one.
func (s *Pass) since(start time.Time, lasts bool) time.Time {
	switch {
	case !lasts:
		return time.Time{}
	case start.IsZero():
		return s.Steady
	}
	return start
}

// elapsed reports whether wait has passed since start. If it has not, the pool is woken when it has.
func (s *Pass) elapsed(start time.Time, wait time.Duration) bool {
	left := wait - s.Steady.Sub(start)
	if left > 0 {
		s.wakeIn(left)
	}
	return left <= 0
}

// wakeAt ignores the zero time.
func (s *Pass) wakeAt(at time.Time) {
	if !at.IsZero() {
		s.wakeIn(at.Sub(s.Now))
	}
}

func (s *Pass) wakeIn(wait time.Duration) {
	if wait = max(wait, time.Millisecond); s.wake == 0 || wait < s.wake {
		s.wake = wait
	}
}
