package provisioner

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// defaultPatience is how long a count may wait for a lesser write. It leaves a floor room inside its half second.
	defaultPatience = 300 * time.Millisecond
	// longPatience is for writes that are making progress, or that a new pool cannot start without.
	longPatience = 2 * time.Second
	// errandTimeout is above the 30 s that an admission webhook may take, so one that fails open is outlasted.
	errandTimeout = time.Minute
)

// An errand is writes that must not hold up a count. Cutting them short would not do: behind a slow webhook they would never succeed.
type errand struct {
	// late is called at the end of a run that somebody did not wait for.
	late func()

	mu       sync.Mutex
	done     chan struct{} // nil between runs
	began    time.Time
	deserted bool
	err      error // of the last run that ended
}

// run starts write, unless a run is under way. It waits until that run is patience old, and returns the latest result that there is.
func (e *errand) run(ctx context.Context, stop <-chan struct{}, patience time.Duration, write func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e.mu.Lock()
	if e.done == nil {
		e.done, e.began, e.deserted = make(chan struct{}), time.Now(), false
		go e.carryOut(stop, write)
	}
	done, timer := e.done, time.NewTimer(patience-time.Since(e.began))
	e.mu.Unlock()

	select {
	case <-done:
	case <-timer.C:
	case <-ctx.Done():
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.deserted = e.deserted || e.done == done
	return e.err
}

func (e *errand) carryOut(stop <-chan struct{}, write func(context.Context) error) {
	ctx, cancel := context.WithTimeout(wait.ContextForChannel(stop), errandTimeout)
	defer cancel()
	err := write(ctx)

	e.mu.Lock()
	close(e.done)
	e.done, e.err = nil, err
	deserted := e.deserted
	e.mu.Unlock()
	if deserted {
		e.late()
	}
}
