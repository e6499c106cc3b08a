package daemon

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/internal/workload"
	"github.com/forewarm/forewarm/scheduler"
)

// storeLazilyAfter is how far the stored memory may lag when that cannot lower a count.
// A restart can stretch a delay by this much.
const storeLazilyAfter = 2 * time.Minute

// keepsake is the leader's part of a record.
type keepsake struct {
	memory scheduler.Memory
	shape  *workload.Shape
	// promote drops a definition through the API that the file has replaced.
	promote bool
}

func (k *keepsake) into(record *store.Record) error {
	record.Memory, record.Shape = k.memory, k.shape
	if k.promote && record.Origin == store.OriginAPI {
		record.Origin, record.Overrides = store.OriginFile, nil
	}
	return nil
}

// keepsake returns what should be stored now, or nil. A successor needs each new high and the figures behind
// the count, but not every sample.
func (p *pass) keepsake() *keepsake {
	state, stored := p.state, p.stored.Memory
	if p.promote {
		return &keepsake{state.memory, state.shape, true}
	}
	sameShape := equality.Semantic.DeepEqual(state.shape, p.stored.Shape)
	samePods := maps.Equal(state.memory.MostPods, stored.MostPods)
	if !p.replica.Leading || sameShape && samePods && maps.EqualFunc(state.memory.Sources, stored.Sources, sameSource) {
		state.unstoredSince, state.storeNow = time.Time{}, false
		return nil
	}
	if state.unstoredSince.IsZero() {
		state.unstoredSince = time.Now()
	}
	left := storeLazilyAfter - time.Since(state.unstoredSince)
	countMoved := p.pool.Decision.Count != p.current && !sameFigures(state.memory, stored)
	if state.storeNow = state.storeNow || !sameShape || !samePods || countMoved || hasNewHigh(state.memory, stored) || left <= 0; !state.storeNow {
		p.wakeIn(left)
		return nil
	}
	return &keepsake{state.memory, state.shape, false}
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

// inherit brings a replica's own memory together with the leader's stored one.
func (p *pass) inherit() scheduler.Memory {
	own, stored := p.state.memory, p.stored.Memory
	switch {
	case !p.state.decided:
		return stored
	case p.state.led:
		return own
	}
	merged := scheduler.Memory{Sources: map[string]scheduler.SourceMemory{}, MostPods: map[string]int{}}
	maps.Copy(merged.Sources, own.Sources)
	maps.Copy(merged.MostPods, own.MostPods)
	for name, leaders := range stored.Sources {
		switch {
		case !own.Sources[name].UnknownSince.IsZero():
			merged.Sources[name] = leaders
		case p.replica.Leading:
			merged.Sources[name] = withPeaksOf(leaders, own.Sources[name], p.now)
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
