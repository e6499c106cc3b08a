package daemon

import (
	"fmt"
	"time"

	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/store"
)

// retire handles a pool that nothing defines any more, and reports whether it is still to be shown.
//
// A truncated file is often valid YAML, so a pool that leaves the file keeps its count for pruneAfter.
// That is elapsed time, which a step of the clock cannot shorten.
func (p *pass) retire() bool {
	name, state := p.pool.Name, p.state
	if !p.exists && !p.stored.Exists {
		p.forget(name)
		return false
	}
	if state.absentSince.IsZero() {
		state.absentSince, state.clashSince = time.Now(), time.Time{}
		wasInFile := state.last != nil && state.last.Origin == store.OriginFile
		state.terminated = p.stored.Origin == store.OriginAPI && !wasInFile
	}

	left := p.replica.Config.PruneAfter - time.Since(state.absentSince)
	due := state.terminated || left <= 0 && p.replica.ConfigError == nil
	if due && p.Store.Problem() == nil {
		p.order.remove = &p.stored
	}
	if state.terminated {
		p.stopSources(name)
		p.Board.Remove(name)
		p.finish()
		return false
	}

	p.freeze("The count is kept until the pool is pruned, because it is no longer in the file.")
	if left > 0 {
		p.wakeIn(left)
	}
	if last := state.lastOrder.target; last != nil && !due {
		p.order.target, p.pool.Decision.Count, p.pool.Decision.MaxCount = last, last.Count, last.Count
	}
	p.problems.add(snapshot.ConditionRemoved, "NotInFile", fmt.Sprintf(
		"The pool is not in the file. After %s of that, its objects, overrides and holds are deleted.", p.replica.Config.PruneAfter))
	return true
}

func (d *Daemon) stopSources(name string) {
	d.forecasts.Remove(name)
	d.triggers.Remove(name)
	d.pods.Remove(name)
	d.workloads.Remove(name)
}
