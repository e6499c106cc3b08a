package daemon

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

const (
	// slowWrite is the most that a pool may take of a main worker before it is moved to the slow ones.
	slowWrite = 3 * time.Second
	// writeTimeout is above the 30 s that an admission webhook may take, so one that fails open is outlasted.
	writeTimeout = time.Minute
	// drainEach is about how often a quick API server ends one of many writes.
	drainEach = 2 * time.Millisecond
)

// A writeQueue runs one kind of write for each pool, on a fixed number of workers, and retries failures with a back-off.
//
// Pools whose writes are slow share a quarter of the workers until they are quick again. So pools that hang
// do not starve the others, and a slow API server gets fewer requests at once.
type writeQueue struct {
	workers int
	// write must return soon after ctx ends. Calls for one pool do not overlap.
	write func(ctx context.Context, pool string) error
	// failureChanged announces a new answer of failure.
	failureChanged func(pool string)
	slowAfter      time.Duration

	main, slow workqueue.TypedDelayingInterface[string]
	backOff    workqueue.TypedRateLimiter[string]

	mu       sync.Mutex
	running  map[string]bool
	isSlow   map[string]bool
	failures map[string]error
}

func newWriteQueue(workers int, write func(context.Context, string) error, failureChanged func(string)) *writeQueue {
	return &writeQueue{
		workers: workers, write: write, failureChanged: failureChanged, slowAfter: slowWrite,
		main: workqueue.NewTypedDelayingQueue[string](), slow: workqueue.NewTypedDelayingQueue[string](),
		backOff: workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 10*time.Second),
		running: map[string]bool{}, isSlow: map[string]bool{}, failures: map[string]error{},
	}
}

func (q *writeQueue) add(pool string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queueOf(pool).Add(pool)
}

func (q *writeQueue) queueOf(pool string) workqueue.TypedDelayingInterface[string] {
	if q.isSlow[pool] {
		return q.slow
	}
	return q.main
}

// run returns when ctx has ended and no write is under way.
func (q *writeQueue) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	context.AfterFunc(ctx, q.shutDown)
	for i := range q.workers {
		from := q.main
		if i < q.workers/4 {
			from = q.slow
		}
		workers.Go(func() {
			for pool, shutDown := from.Get(); !shutDown; pool, shutDown = from.Get() {
				if q.begin(pool, from == q.slow) {
					q.attempt(ctx, pool, from == q.slow)
				}
				from.Done(pool)
			}
		})
	}
}

// begin passes a pool on if it has become slow, or quick, since it was queued.
func (q *writeQueue) begin(pool string, slow bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.isSlow[pool] != slow {
		q.queueOf(pool).Add(pool)
		return false
	}
	q.running[pool] = true
	return true
}

func (q *writeQueue) attempt(ctx context.Context, pool string, slow bool) {
	timeout := q.slowAfter
	if slow {
		timeout = writeTimeout
	}
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := q.write(limited, pool)

	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.running, pool)
	if delete(q.isSlow, pool); time.Since(began) >= q.slowAfter {
		q.isSlow[pool] = true
	}
	if ctx.Err() == nil {
		q.settle(pool, err)
	}
}

func (q *writeQueue) settle(pool string, err error) {
	last := q.failures[pool]
	if err == nil {
		delete(q.failures, pool)
		q.backOff.Forget(pool)
	} else {
		// A first failure is mostly a conflict, because the watch was a moment behind.
		if q.backOff.NumRequeues(pool) > 0 {
			q.failures[pool] = err
		}
		q.queueOf(pool).AddAfter(pool, q.backOff.When(pool))
	}
	if now := q.failures[pool]; (now == nil) != (last == nil) || now != nil && now.Error() != last.Error() {
		q.failureChanged(pool)
	}
}

// failure is why the pool's latest writes were not carried out.
func (q *writeQueue) failure(pool string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.failures[pool]
}

func (q *writeQueue) isRunning(pool string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running[pool]
}

// busy reports whether writes wait for a main worker.
func (q *writeQueue) busy() bool { return q.main.Len() > 0 }

// timeToDrain estimates how long those writes will take.
func (q *writeQueue) timeToDrain() time.Duration { return time.Duration(q.main.Len()) * drainEach }

func (q *writeQueue) shutDown() {
	q.main.ShutDown()
	q.slow.ShutDown()
}
