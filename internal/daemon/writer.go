package daemon

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
)

const (
	writeWorkers = 32
	applyTimeout = 30 * time.Second
	// The record goes first, so that a successor knows why the count is what it is. It may not hold the count up for long.
	recordTimeout = time.Second
	// A write that takes longer no longer counts against writeWorkers, so pools that hang cannot starve the rest.
	slowWrite = time.Second
)

// order is what the leader should write for a pool. The zero value writes nothing.
type order struct {
	target *provisioner.Target
	// lower is a target with no spec, for the objects as they are.
	lower *provisioner.Target
	keep  *keepsake
	// remove is the record of a pool that is to go.
	remove *store.Stored
}

// writer carries out orders, apart from the passes, so that a slow cluster never delays a decision or an answer.
type writer struct {
	daemon *Daemon
	queue  workqueue.TypedRateLimitingInterface[string]
	events *events
	active atomic.Int32

	mu       sync.Mutex
	orders   map[string]order
	failures map[string]error
}

func newWriter(d *Daemon) *writer {
	backOff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 10*time.Second)
	w := &writer{daemon: d, queue: workqueue.NewTypedRateLimitingQueue(backOff), orders: map[string]order{}, failures: map[string]error{}}
	w.events = newEvents(d, w.busy)
	return w
}

// submit replaces a pool's order. One that is failing keeps its back-off unless it now asks for something else.
func (w *writer) submit(pool string, next order) {
	w.mu.Lock()
	defer w.mu.Unlock()
	repeated := w.failures[pool] != nil && reflect.DeepEqual(w.orders[pool], next)
	w.orders[pool] = next
	if !repeated {
		w.queue.Add(pool)
	}
}

func (w *writer) hurry(pool string) {
	if w.failure(pool) != nil {
		w.queue.Add(pool)
	}
}

func (w *writer) forget(pool string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.orders, pool)
	delete(w.failures, pool)
	w.queue.Forget(pool)
}

// failure is why the pool's latest order was not carried out.
func (w *writer) failure(pool string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failures[pool]
}

func (w *writer) busy() bool { return w.queue.Len() > 0 || w.active.Load() > 0 }

// run returns when ctx has ended and no write is under way.
func (w *writer) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	context.AfterFunc(ctx, w.queue.ShutDown)
	workers.Go(func() { w.events.run(ctx) })

	var work func()
	work = func() {
		for replaced := false; !replaced; {
			pool, shutdown := w.queue.Get()
			if shutdown {
				return
			}
			w.active.Add(1)
			handedOver := make(chan struct{})
			handOver := time.AfterFunc(slowWrite, func() {
				w.active.Add(-1)
				workers.Go(work)
				close(handedOver)
			})
			w.attempt(ctx, pool)
			w.queue.Done(pool)
			if replaced = !handOver.Stop(); replaced {
				<-handedOver
			} else {
				w.active.Add(-1)
			}
		}
	}
	for range writeWorkers {
		workers.Go(work)
	}
}

func (w *writer) attempt(ctx context.Context, pool string) {
	if ctx.Err() != nil || !w.daemon.lease.held() {
		w.queue.AddRateLimited(pool)
		return
	}
	w.mu.Lock()
	next := w.orders[pool]
	w.mu.Unlock()

	began := time.Now()
	err := w.carryOut(ctx, pool, next)
	if ctx.Err() != nil {
		return
	}
	if w.daemon.ObservePass != nil {
		w.daemon.ObservePass(time.Since(began), err)
	}
	w.settle(pool, err)
}

func (w *writer) carryOut(ctx context.Context, pool string, next order) error {
	ctx, cancel := context.WithTimeout(ctx, applyTimeout)
	defer cancel()
	d := w.daemon
	if next.remove != nil {
		if err := d.reconciler.Delete(ctx, pool); err != nil {
			return err
		}
		return d.Store.Delete(ctx, pool, *next.remove)
	}
	var kept, applied error
	if next.keep != nil {
		brief, cancel := context.WithTimeout(ctx, recordTimeout)
		defer cancel()
		kept = d.Store.Update(brief, pool, next.keep.into)
	}
	if next.target != nil {
		applied = d.reconciler.Apply(ctx, *next.target, d.options.Now())
	}
	if next.lower != nil {
		applied = d.reconciler.Scale(ctx, pool, next.lower.Count, next.lower.Reason)
	}
	return errors.Join(applied, kept)
}

// settle retries a failure, and has the next pass publish a change for better or worse.
func (w *writer) settle(pool string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, known := w.orders[pool]; !known {
		return
	}
	last := w.failures[pool]
	if err == nil {
		delete(w.failures, pool)
		w.queue.Forget(pool)
	} else {
		// A first conflict only means that the watch was a moment behind.
		if w.queue.NumRequeues(pool) > 0 {
			w.failures[pool] = err
		}
		w.queue.AddRateLimited(pool)
	}
	if now := w.failures[pool]; (now == nil) != (last == nil) || now != nil && now.Error() != last.Error() {
		w.daemon.queue.Add(pool)
	}
}
