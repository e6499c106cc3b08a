package daemon

import (
	"fmt"
	"slices"
	"time"

	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
)

// retire handles a pool that nothing defines any more, and reports whether it is still to be shown.
//
// A truncated file is often valid YAML, so a pool that leaves the file keeps its count for pruneAfter.
// That is elapsed time, which a step of the clock cannot shorten.
func (p *pass) retire() bool {
	name, state := p.pool.Name, p.state
	hasObjects := p.exists || p.reconciler != nil && slices.Contains(p.reconciler.Pools(), name)
	if !hasObjects && !p.stored.Exists {
		p.forget(name)
		return false
	}
	if state.absentSince.IsZero() {
		state.absentSince = time.Now()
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
	if state.resolved.pool.Name != "" && state.last.Config.Spec.Requests != nil && !due {
		p.order.target = &provisioner.Target{Spec: p.pool.Config.Spec, Count: state.last.Decision.Count, Reason: p.pool.Decision.Reason}
		p.pool.Decision.Count, p.pool.Decision.MaxCount = p.order.target.Count, p.order.target.Count
	}
	p.problems.add(snapshot.ConditionRemoved, "NotInFile", fmt.Sprintf(
		"The pool is not in the file. After %s of that, its objects, overrides and holds are deleted.", p.replica.Config.PruneAfter))
	return true
}

func (d *Daemon) stopSources(name string) {
	d.pods.Remove(name)
	d.workloads.Remove(name)
}
