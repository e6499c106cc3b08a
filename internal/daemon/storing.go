package daemon

import (
	"context"
	"log/slog"
	"time"

	"github.com/forewarm/forewarm/internal/wait/starts"
)

const (
	// retryStoringAfter keeps what cannot be written from adding to the API server's load.
	retryStoringAfter = 3 * time.Second
	flushTimeout      = 2 * time.Second
)

// asLeader runs a write with a time limit. It does nothing unless the Lease is held.
func (d *Daemon) asLeader(ctx context.Context, limit time.Duration, write func(context.Context) error) error {
	if !d.lease.held() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return write(ctx)
}

// keepStoring repeats a write until ctx ends, and logs the first of a run of failures.
func (d *Daemon) keepStoring(ctx context.Context, every time.Duration, level slog.Level, failure string, write func(context.Context) error) {
	for pause, failing := time.Duration(0), false; sleep(ctx, pause); {
		err := write(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			d.log.Log(ctx, level, failure, "error", err)
		}
		if pause, failing = every, err != nil; failing {
			pause = retryStoringAfter
		}
	}
}

// flush is a leader's last write of one kind of state, after its term has ended.
func (d *Daemon) flush(failure string, write func(context.Context) error) {
	if err := d.asLeader(context.Background(), flushTimeout, write); err != nil {
		d.log.Warn(failure, "error", err)
	}
}

// storeStarts keeps the lists of cold starts stored until ctx ends, and then once more. Only the leader runs it.
func (d *Daemon) storeStarts(ctx context.Context) {
	const failure = "the latest cold starts are not stored"
	d.keepStoring(ctx, starts.TickEvery, slog.LevelWarn, failure, func(ctx context.Context) error { return d.asLeader(ctx, flushTimeout, d.Starts.Store) })
	d.flush(failure, d.Starts.Flush)
}
