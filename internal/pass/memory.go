package pass

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

// storeLazilyAfter is how far the stored memory may lag when that cannot lower a count.
// A restart can stretch a delay by this much.
const storeLazilyAfter = 2 * time.Minute

// memoryState is this replica's scheduler.Memory, and how it stands to the stored one.
type memoryState struct {
	own scheduler.Memory
	// decided is set once own has been filled, and led if that was as the leader, whose memory is the one that counts.
	decided, led bool
	// unstoredSince is when own began to differ from the record's, and urgent is set once that matters.
	unstoredSince time.Time
	urgent        bool
}

// RecordUpdate is the leader's part of a record.
type RecordUpdate struct {
	Memory   scheduler.Memory
	Shape    *workload.Shape
	LeadTime store.LeadTime
	NodeSize *store.NodeSize
	Sample   *fit.Sample
	// Owner is the pool's WarmPool, if it has one.
	Owner store.WarmPoolIdentity
	// DropDefinition drops a definition through the API that the file has replaced.
	DropDefinition bool
	// Leaving is nil if it has not changed. OnlyLeaving keeps the rest of the record as it is.
	Leaving     *store.Leaving
	OnlyLeaving bool
}

// Apply is the edit for store.Update.
func (u *RecordUpdate) Apply(record *store.Record) error {
	if err := record.Claim(u.Owner); err != nil {
		return err
	}
	if record.Leaving = ptr.Deref(u.Leaving, record.Leaving); u.OnlyLeaving {
		return nil
	}
	record.Memory, record.Shape, record.LeadTime, record.NodeSize, record.Sample = u.Memory, u.Shape, u.LeadTime, u.NodeSize, u.Sample
	if u.DropDefinition && record.Origin == store.OriginAPI {
		record.Origin, record.Overrides = store.OriginFile, nil
	}
	return nil
}

// keepMemory stores what a successor needs: each new high and the figures behind the count, but not every sample.
func (s *Pass) keepMemory() {
	if len(s.pool.Memory.MostPods) > 0 {
		s.pool.Memory.CountedIn = s.inPresentSize(s.Stored.Memory).CountedIn
		if s.countedIn == nil && s.state.memory.decided {
			s.pool.Memory.CountedIn = s.state.memory.own.CountedIn
		}
	}
	state, own, stored := &s.state.memory, s.pool.Memory, s.Stored.Memory
	state.own, state.decided, state.led = own, true, s.Replica.Leading

	structural := !equality.Semantic.DeepEqual(s.state.shape, s.Stored.Shape) || !maps.Equal(own.MostPods, stored.MostPods) || !maps.Equal(own.CountedIn, stored.CountedIn) ||
		!s.state.lead.Since.Equal(s.Stored.LeadTime.Since) || !equality.Semantic.DeepEqual(s.state.fill.size, s.Stored.NodeSize) ||
		!equality.Semantic.DeepEqual(s.state.sample, s.Stored.Sample)
	differs := s.Replica.Leading && (structural || !maps.EqualFunc(own.Sources, stored.Sources, sameSource))
	countMoved := s.pool.Decision.Count != s.Current && !sameFigures(own, stored)
	state.unstoredSince = s.since(state.unstoredSince, differs)
	state.urgent = differs && (state.urgent || structural || countMoved || hasNewHigh(own, stored) || s.elapsed(state.unstoredSince, storeLazilyAfter))

	// The record's definition stays for pruneAfter, in case the file's is a slip. If it stayed for good,
	// it would bring the pool back after its removal from the file.
	drop := s.Definition.Superseded && s.elapsed(s.state.leavingSince, s.Replica.Config.PruneAfter)
	if state.urgent || drop {
		s.writes.Record = &RecordUpdate{
			Memory: own, Shape: s.state.shape, LeadTime: s.state.lead, NodeSize: s.state.fill.size, Sample: s.state.sample,
			Owner: s.Definition.Identity(), DropDefinition: drop,
		}
	}
}

func sameSource(a, b scheduler.SourceMemory) bool {
	return a.Total == b.Total && a.InUse == b.InUse && a.UnknownSince.Equal(b.UnknownSince) &&
		slices.EqualFunc(a.Peaks, b.Peaks, func(a, b scheduler.Peak) bool { return a.Total == b.Total && a.Ended.Equal(b.Ended) })
}

// sameFigures ignores which sources are loading, so that a start alone stores nothing.
func sameFigures(memory, stored scheduler.Memory) bool {
	for _, sources := range []map[string]scheduler.SourceMemory{memory.Sources, stored.Sources} {
		for name := range sources {
			own, other := memory.Sources[name], stored.Sources[name]
			if other.UnknownSince = own.UnknownSince; !sameSource(own, other) {
				return false
			}
		}
	}
	return true
}

// hasNewHigh reports whether the stored totals are too low. A successor starts a delay from each of them,
// so that covers every lower total since they were stored.
func hasNewHigh(memory, stored scheduler.Memory) bool {
	for name, own := range memory.Sources {
		if own.UnknownSince.IsZero() && own.Total > stored.Sources[name].Total {
			return true
		}
	}
	return false
}

// inheritMemory brings a replica's own memory together with the leader's stored one.
func (s *Pass) inheritMemory() scheduler.Memory {
	own, stored := s.inPresentSize(s.state.memory.own), s.inPresentSize(s.Stored.Memory)
	switch {
	case !s.state.memory.decided:
		return stored
	case s.state.memory.led:
		return own
	}
	merged := scheduler.Memory{Sources: map[string]scheduler.SourceMemory{}, MostPods: map[string]int{}}
	maps.Copy(merged.Sources, own.Sources)
	maps.Copy(merged.MostPods, own.MostPods)
	for name, leaders := range stored.Sources {
		switch {
		case !own.Sources[name].UnknownSince.IsZero():
			merged.Sources[name] = leaders
		case s.Replica.Leading:
			merged.Sources[name] = withPeaksOf(leaders, own.Sources[name], s.Now)
		}
	}
	for hold, most := range stored.MostPods {
		merged.MostPods[hold] = max(most, own.MostPods[hold])
	}
	return merged
}

// withPeaksOf takes over the former leader's delays. It polled at other moments, and may have seen a peak that this replica did not.
func withPeaksOf(leaders, own scheduler.SourceMemory, now time.Time) scheduler.SourceMemory {
	peaks := slices.Concat(own.Peaks, leaders.Peaks, []scheduler.Peak{{Total: leaders.Total, Ended: now.UTC()}})
	own.Peaks = slices.DeleteFunc(peaks, func(peak scheduler.Peak) bool { return peak.Total <= own.Total })
	slices.SortFunc(own.Peaks, func(a, b scheduler.Peak) int { return cmp.Or(b.Total-a.Total, b.Ended.Compare(a.Ended)) })
	return own
}

// inPresentSize converts the most pods seen to the placeholder that they are now counted in.
// It rounds down, since a pod that is taken for a finished one is not prepared for.
func (s *Pass) inPresentSize(memory scheduler.Memory) scheduler.Memory {
	if len(s.countedIn) == 0 {
		return memory
	}
	size, ratio := map[string]float64{}, math.Inf(1)
	for _, amount := range fit.AmountsOf(s.countedIn) {
		if size[string(amount.Name)] = amount.Milli; amount.Milli > 0 {
			ratio = min(ratio, memory.CountedIn[string(amount.Name)]/amount.Milli)
		}
	}
	if memory.CountedIn != nil && !maps.Equal(size, memory.CountedIn) {
		memory.MostPods = maps.Clone(memory.MostPods)
		for name, most := range memory.MostPods {
			// The last of them may have been all but empty.
			memory.MostPods[name] = int(min(float64(most-1)*ratio+min(ratio, 1), math.MaxInt32))
		}
	}
	memory.CountedIn = size
	return memory
}
