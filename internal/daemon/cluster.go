package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/forewarm/forewarm/internal/pass"
)

// The record goes first, so that a successor knows why the count is what it is. It may not hold the count up for long.
const recordTimeout = time.Second

// clusterWrites is the daemon's writeTarget.
type clusterWrites struct{ *Daemon }

func (d clusterWrites) count(ctx context.Context, pool string, writes pass.Writes) error {
	if writes.Remove != nil {
		if err := d.reconciler.Delete(ctx, pool); err != nil {
			return err
		}
		return d.Store.Delete(ctx, pool, *writes.Remove)
	}
	var stored, applied error
	if writes.Record != nil {
		brief, cancel := context.WithTimeout(ctx, recordTimeout)
		defer cancel()
		stored = d.Store.Update(brief, pool, writes.Record.Apply)
	}
	switch {
	case writes.Target != nil:
		if applied = d.reconciler.ApplyCount(ctx, *writes.Target, d.options.Now()); applied == nil {
			d.statuses.Applied(writes.WarmPool)
		}
	case writes.Lower != nil:
		applied = d.reconciler.Scale(ctx, pool, writes.Lower.Count, writes.Lower.Reason)
	}
	return errors.Join(applied, stored)
}

func (d clusterWrites) upkeep(ctx context.Context, writes pass.Writes) error {
	if writes.Target == nil {
		return nil
	}
	return d.reconciler.ApplyUpkeep(ctx, *writes.Target, d.options.Now())
}
