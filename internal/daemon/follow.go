package daemon

import (
	"errors"
	"fmt"

	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/watch"
	"github.com/forewarm/forewarm/internal/workload"
)

// follow gives the pool its workload's shape, or the last one seen, and says why if it has none.
func (p *pass) follow() (shapeless string) {
	pool := &p.pool.Config
	if pool.Workload == nil {
		p.workloads.Remove(pool.Name)
		p.state.shape = nil
		return ""
	}
	ref := workload.Ref(*pool)
	found, err := p.workloads.Follow(pool.Name, ref)
	p.observePercentage(found)
	switch {
	case err == nil:
		p.state.shape = &found.Shape
	case p.state.shape != nil && p.state.shape.Of == workload.Name(ref):
	case p.stored.Shape != nil && p.stored.Shape.Of == workload.Name(ref):
		p.state.shape = p.stored.Shape
	default:
		p.state.shape = nil
	}

	if err != nil && !errors.Is(err, watch.ErrLoading) {
		reason := "LastShapeKept"
		if p.state.shape == nil {
			reason = "NoShape"
		}
		p.problems.add(snapshot.ConditionWorkloadMissing, reason, err.Error()+".")
	}
	if p.state.shape == nil {
		return fmt.Sprintf("The count cannot rise until %s has been seen.", workload.Name(ref))
	}
	if *pool = p.state.shape.Fill(*pool); len(pool.Spec.Requests) == 0 && !pool.Spec.DisablePlaceholders {
		p.problems.add(snapshot.ConditionInvalid, "NoRequests",
			workload.Name(ref)+" requests no resources, so a placeholder would hold nothing. Give it requests, or the pool a hardwareProfile.")
		return "The count cannot rise, because the workload requests no resources."
	}
	return ""
}
