package provisioner

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// reconnectEvery replaces the informer's own back-off, which grows to a minute and would outlast a short outage.
const reconnectEvery = time.Second

// reconnecting repeats a request while the server is away or refuses us, and reports each failure. Other errors are the informer's to handle.
func reconnecting[T any](ctx context.Context, report func(context.Context, error), request func() (T, error)) (T, error) {
	for {
		answer, err := request()
		if err == nil {
			return answer, nil
		}
		report(ctx, err)
		var status apierrors.APIStatus
		if errors.As(err, &status) && !apierrors.IsServiceUnavailable(err) && !apierrors.IsTooManyRequests(err) &&
			!apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			return answer, err
		}
		select {
		case <-time.After(reconnectEvery):
		case <-ctx.Done():
			return answer, err
		}
	}
}

// overtaken reports a write that lost a race.
func overtaken(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// lostRace drops the error of a write that lost a race, as long as the watch will bring the winner, and with it another Apply.
func (w *watcher[T]) lostRace(err error) error {
	if health := w.health(); health != nil {
		return fmt.Errorf("%w (%w)", err, health)
	}
	return nil
}
