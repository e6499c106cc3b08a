package daemon

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/forewarm/forewarm/internal/pass/snapshot"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	renewEvery    = 2 * time.Second
	// electEvery is the elector's one period. With its jitter, a follower looks at least every 1.1 s.
	electEvery   = 500 * time.Millisecond
	leaseTimeout = 4 * time.Second
)

// errLeaseLost ends a leader that could not renew in time. Another replica may be writing by then.
var errLeaseLost = errors.New("lost the Lease, so another replica may lead; exiting to start afresh")

// lease is the lock that the elector uses, and notes how each of its requests went.
type lease struct {
	resourcelock.LeaseLock
	daemon *Daemon

	mu        sync.Mutex
	renewedAt time.Time
	failure   error
}

func newLease(d *Daemon) *lease {
	l := &lease{daemon: d}
	l.LeaseMeta = metav1.ObjectMeta{Namespace: d.options.Namespace, Name: d.options.Instance}
	l.LockConfig.Identity = d.options.Identity
	if d.options.Client != nil {
		l.Client = d.options.Client.CoordinationV1()
	}
	return l
}

// whileLeading waits for the Lease and runs lead until ctx ends or the Lease is lost. It gives the Lease up
// only after lead has returned, so two replicas never write at once.
func (l *lease) whileLeading(ctx context.Context, lead func(context.Context)) error {
	term, end := context.WithCancel(ctx)
	defer end()
	// The election outlasts ctx, so that the Lease is renewed during the last writes.
	election, stopElecting := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	won := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		leaderelection.RunOrDie(election, leaderelection.LeaderElectionConfig{
			Lock: l, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: electEvery,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { close(won) }, OnStoppedLeading: end},
		})
	})
	select {
	case <-term.Done():
	case <-won:
		running.Go(func() { l.endWhenLapsed(term, end) })
		l.setLeading(true)
		lead(term)
		l.setLeading(false)
	}
	stopElecting()
	running.Wait()
	if ctx.Err() == nil {
		return errLeaseLost
	}
	if l.renewedWithin(leaseDuration) {
		l.release(context.WithoutCancel(ctx))
	}
	return nil
}

// endWhenLapsed notices at once that the process was paused past its lease, which the elector would notice only after ten seconds.
func (l *lease) endWhenLapsed(term context.Context, end func()) {
	defer end()
	for l.held() && term.Err() == nil {
		sleep(term, time.Second)
	}
}

func (l *lease) setLeading(leading bool) {
	l.daemon.Board.UpdateDaemon(func(state *snapshot.Daemon) { state.Leading = leading })
	if leading {
		l.daemon.log.Info("leading", "identity", l.Identity())
		l.daemon.queueAll()
	}
}

// held is true while no other replica can have taken the Lease. Ask before every write.
func (l *lease) held() bool { return l.renewedWithin(renewEvery + renewDeadline) }

func (l *lease) renewedWithin(age time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.renewedAt.IsZero() && time.Since(l.renewedAt) < age
}

func (l *lease) release(ctx context.Context) {
	record, _, err := l.Get(ctx)
	if err == nil && record.HolderIdentity == l.Identity() {
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		err = l.Update(ctx, *record)
	}
	if err != nil {
		l.daemon.log.Warn("the Lease was not given up, and will run out", "error", err)
	}
}

func (l *lease) problem() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.failure
}

// Get implements resourcelock.Interface.
func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	request, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	record, raw, err := l.LeaseLock.Get(request)
	switch {
	case err == nil:
		l.saw(record.HolderIdentity, time.Now(), false)
	case !apierrors.IsNotFound(err) && ctx.Err() == nil:
		l.fail(err)
	}
	return record, raw, err
}

// Create implements resourcelock.Interface.
func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.LeaseLock.Create)
}

// Update implements resourcelock.Interface. It skips a renewal that is not due: a follower should look often, but a leader write seldom.
func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if record.HolderIdentity == l.Identity() && l.renewedWithin(renewEvery) {
		return nil
	}
	return l.write(ctx, record, l.LeaseLock.Update)
}

func (l *lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	request, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	sent := time.Now()
	err := send(request, record)
	switch {
	case err == nil:
		l.saw(record.HolderIdentity, sent, true)
	case !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil:
		l.fail(err)
	}
	return err
}

// saw takes in who holds the Lease. A read clears a failure only if another replica does, since then no write is due.
func (l *lease) saw(holder string, at time.Time, written bool) {
	l.mu.Lock()
	mine := holder == l.Identity()
	switch {
	case mine && written:
		l.renewedAt, l.failure = at, nil
	case !mine && holder != "":
		l.renewedAt, l.failure = time.Time{}, nil
	}
	l.mu.Unlock()
	l.daemon.Board.UpdateDaemon(func(state *snapshot.Daemon) { state.Leader = holder })
	l.daemon.publishClusterError()
}

func (l *lease) fail(err error) {
	l.mu.Lock()
	l.failure = fmt.Errorf("the Lease %s: %w", l.Describe(), err)
	l.mu.Unlock()
	l.daemon.publishClusterError()
}
