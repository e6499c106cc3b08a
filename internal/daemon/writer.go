package daemon

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"github.com/forewarm/forewarm/internal/pass"
)

const (
	countWorkers  = 32
	upkeepWorkers = 16
)

var (
	errNotLeading    = errors.New("the Lease is not held")
	errUpkeepRunning = errors.New("the pool's last writes have not ended")
)

// writeTarget carries out a pass's writes. An error means: try again, with back-off.
type writeTarget interface {
	// count writes the record and the count, or removes the pool.
	count(ctx context.Context, pool string, writes pass.Writes) error
	// upkeep writes all that a count must not wait for, such as the image cache.
	upkeep(ctx context.Context, pool string, writes pass.Writes) error
}

// writer carries out each pool's latest writes apart from the passes, so that a slow cluster never delays a decision or an answer.
type writer struct {
	target         writeTarget
	leading        func() bool
	observe        func(took time.Duration, err error)
	counts, upkeep *writeQueue

	mu     sync.Mutex
	latest map[string]pass.Writes
}

func newWriter(target writeTarget, leading func() bool, failureChanged func(pool string)) *writer {
	w := &writer{target: target, leading: leading, latest: map[string]pass.Writes{}}
	w.counts = newWriteQueue(countWorkers, w.ofLatest(w.writeCount), failureChanged)
	w.upkeep = newWriteQueue(upkeepWorkers, w.ofLatest(target.upkeep), failureChanged)
	return w
}

func (w *writer) queues() []*writeQueue { return []*writeQueue{w.counts, w.upkeep} }

// submit replaces a pool's writes. A failing one keeps its back-off unless it now asks for something else,
// since any viewer can cause a pass.
func (w *writer) submit(pool string, next pass.Writes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, queue := range w.queues() {
		failing := queue.failure(pool) != nil
		if failing && !reflect.DeepEqual(w.latest[pool], next) || !failing && (queue == w.counts || next.Target != nil) {
			queue.add(pool)
		}
	}
	w.latest[pool] = next
}

// retry cuts the back-off of a pool's failing writes short.
func (w *writer) retry(pool string) {
	for _, queue := range w.queues() {
		if queue.failure(pool) != nil {
			queue.add(pool)
		}
	}
}

// forget drops a pool's writes. One last attempt, which has nothing to write, clears what the queues keep of it.
func (w *writer) forget(pool string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.latest[pool]; known {
		delete(w.latest, pool)
		w.counts.add(pool)
		w.upkeep.add(pool)
	}
}

func (w *writer) failure(pool string) error {
	return errors.Join(w.counts.failure(pool), w.upkeep.failure(pool))
}

// run returns when ctx has ended and no write is under way. Observe, which may be nil, is told of each attempt at a count.
func (w *writer) run(ctx context.Context, observe func(time.Duration, error)) {
	w.observe = observe
	var queues sync.WaitGroup
	defer queues.Wait()
	for _, queue := range w.queues() {
		queues.Go(func() { queue.run(ctx) })
	}
}

func (w *writer) shutDown() {
	w.counts.shutDown()
	w.upkeep.shutDown()
}

// ofLatest makes a queue's write, which takes what the pool asks for by then.
func (w *writer) ofLatest(write func(context.Context, string, pass.Writes) error) func(context.Context, string) error {
	return func(ctx context.Context, pool string) error {
		if ctx.Err() != nil || !w.leading() {
			return errNotLeading
		}
		w.mu.Lock()
		writes := w.latest[pool]
		w.mu.Unlock()
		return write(ctx, pool, writes)
	}
}

func (w *writer) writeCount(ctx context.Context, pool string, writes pass.Writes) error {
	// Upkeep that began before the removal could make an object again.
	if writes.Remove != nil && w.upkeep.isRunning(pool) {
		return errUpkeepRunning
	}
	began := time.Now()
	err := w.target.count(ctx, pool, writes)
	if w.observe != nil && !errors.Is(ctx.Err(), context.Canceled) {
		w.observe(time.Since(began), errors.Join(err, w.upkeep.failure(pool)))
	}
	return err
}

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
	defer func() {
		current, _ := d.reconciler.Count(pool)
		d.Budgets.Written(pool, current)
	}()
	switch {
	case writes.Target != nil:
		target := *writes.Target
		if !target.Spec.DisablePlaceholders {
			target.Count = d.Budgets.Reserve(pool, target.Count)
		}
		if applied = d.reconciler.ApplyCount(ctx, target, d.options.Now()); applied == nil {
			d.statuses.Applied(writes.WarmPool)
		}
	case writes.Lower != nil:
		applied = d.reconciler.Scale(ctx, pool, writes.Lower.Count, writes.Lower.Reason)
	}
	return errors.Join(applied, stored)
}

func (d clusterWrites) upkeep(ctx context.Context, _ string, writes pass.Writes) error {
	if writes.Target == nil {
		return nil
	}
	return d.reconciler.ApplyUpkeep(ctx, *writes.Target, d.options.Now())
}
