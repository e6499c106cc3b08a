package daemon

import (
	"context"
	"log/slog"
	"time"

	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/internal/wait/starts"
	"github.com/forewarm/forewarm/provisioner"
)

func (d *Daemon) setUpStarts() {
	d.Starts = starts.New(starts.Options{
		Ledger: d.ledger, Stored: store.NewColdStarts(d.options.Client, d.options.Namespace, d.options.Instance), Now: time.Now,
		Tallies: func() bool { return d.options.DryRun || d.lease.held() },
	})
}

func (d *Daemon) observeStarts(pool *snapshot.Pool, pods demand.Starts, held provisioner.Holdings) {
	d.Starts.Observe(starts.Seen{Pool: pool, Watched: pods.Watched, Loading: pods.Loading, Held: held.Spare})
}

func (d *Daemon) followStarts(ctx context.Context) {
	for sleep(ctx, starts.TickEvery) {
		d.Starts.Tick()
	}
}

// storeStarts keeps the lists of cold starts stored until ctx ends, and then once more. Only the leader runs it.
func (d *Daemon) storeStarts(ctx context.Context) {
	write := func(ctx context.Context, lists func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		if !d.lease.held() {
			return nil
		}
		return lists(ctx)
	}
	const failure = "the latest cold starts are not stored"
	d.keepStoring(ctx, starts.TickEvery, slog.LevelWarn, failure, func(ctx context.Context) error { return write(ctx, d.Starts.Store) })
	if err := write(context.WithoutCancel(ctx), d.Starts.Flush); err != nil {
		d.log.Warn(failure, "error", err)
	}
}
