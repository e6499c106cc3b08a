// Package watch follows one kind of object in the cluster, and says when its view cannot be trusted.
package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ReconnectEvery replaces the informer's own back-off, which grows to a minute and would outlast a short outage.
const ReconnectEvery = time.Second

// forbiddenAtLeastEvery ends the back-off of a request that lacks a right. Such a right may never be granted.
const forbiddenAtLeastEvery = 30 * time.Second

// ErrLoading is a watch that has not read its first list yet.
var ErrLoading = errors.New("still loading")

// Watch is the state of a watch.
type Watch struct {
	// Stop ends a watch that Start began.
	Stop context.CancelFunc

	resource string
	changed  func()
	mu       sync.Mutex
	loaded   bool
	failure  error
}

// Problem is nil while the view is complete and current. It is ErrLoading at first, unless the first list fails.
func (w *Watch) Problem() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.failure != nil:
		return fmt.Errorf("watch %s: %w", w.resource, w.failure)
	case !w.loaded:
		return ErrLoading
	}
	return nil
}

// Loaded reports whether the first list has been read, however old it is by now.
func (w *Watch) Loaded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.loaded
}

// FirstProblem prefers an error with a cause to ErrLoading.
func FirstProblem(problems ...error) error {
	var loading error
	for _, err := range problems {
		if errors.Is(err, ErrLoading) {
			loading = err
		} else if err != nil {
			return err
		}
	}
	return loading
}

func (w *Watch) report(failure error) { w.update(func() { w.failure = failure }) }

// update makes a change and calls StateChanged, unless it is one more failure of the same kind.
func (w *Watch) update(change func()) {
	w.mu.Lock()
	loaded, failure := w.loaded, w.failure
	change()
	same := w.loaded == loaded && (w.failure == nil) == (failure == nil) && apierrors.ReasonForError(w.failure) == apierrors.ReasonForError(failure)
	w.mu.Unlock()
	if !same && w.changed != nil {
		w.changed()
	}
}

// reconnecting repeats a request while the server is away or refuses us, and reports those failures. It returns any other.
func reconnecting[T any](ctx context.Context, w *Watch, request func() (T, error)) (T, error) {
	for backOff := ReconnectEvery; ; {
		answer, err := request()
		if err == nil || ctx.Err() != nil || !worthRetrying(err) {
			return answer, err
		}
		w.report(err)
		pause := ReconnectEvery
		if apierrors.IsForbidden(err) {
			pause, backOff = backOff, min(2*backOff, forbiddenAtLeastEvery)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return answer, err
		}
	}
}

func worthRetrying(err error) bool {
	var status apierrors.APIStatus
	return !errors.As(err, &status) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
}
