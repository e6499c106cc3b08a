package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/forecast"
)

const (
	// forecastPiece is how many steps are fetched at a go, so that a failure late in a long load loses little.
	forecastPiece = 8640
	// forecastLateSteps is how long a step with no data is asked for again.
	forecastLateSteps = 10
)

var errForecastNoData = errors.New(`the query returns no data now; check its labels, and add "or vector(0)" if no series means no demand`)

// forecastQuery is what pools must agree on to share a feed.
type forecastQuery struct {
	server        config.Endpoint
	promQL        string
	step, history time.Duration
}

// forecastLimits bounds the requests to one server. Loads have their own limit, so that polls do not wait for them.
type forecastLimits struct{ loads, polls *semaphore.Weighted }

func newForecastLimits() forecastLimits {
	return forecastLimits{loads: semaphore.NewWeighted(2), polls: semaphore.NewWeighted(8)}
}

// forecastFeed follows one query.
type forecastFeed struct {
	query  forecastQuery
	limits forecastLimits
	stop   context.CancelFunc
	wake   chan struct{}
	// pools is guarded by Forecasts.mu.
	pools []*forecastPool

	// The rest belongs to the feed's goroutine.
	client  *forecast.Prometheus
	history forecastHistory
	// next is the first step that is still to be asked for.
	next time.Time
}

func (f *forecastFeed) nudge() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// run polls just after each step, and calls update with the outcome.
func (f *forecastFeed) run(ctx context.Context, now func() time.Time, update func(problem error)) {
	defer func() {
		if f.client != nil {
			f.client.Close()
		}
	}()
	step := f.query.step
	for backOff := time.Duration(0); ctx.Err() == nil; {
		select {
		case <-f.wake:
		default:
		}
		var wait time.Duration
		if until, err := f.catchUp(ctx, now); err != nil {
			update(err)
			backOff = min(max(time.Second, 2*backOff), 10*step, 2*time.Minute)
			wait = backOff
		} else {
			update(f.history.problemAt(until))
			// The slack lets a scrape that was under way at the step arrive.
			backOff, wait = 0, min(until.Add(step).Sub(now()), step)+min(step/10, 2*time.Second)
		}
		select {
		case <-ctx.Done():
		case <-f.wake:
		case <-time.After(wait):
		}
	}
}

// catchUp fetches the steps up to the present one, which it returns.
func (f *forecastFeed) catchUp(ctx context.Context, now func() time.Time) (until time.Time, err error) {
	if f.client == nil {
		if f.client, err = forecast.NewPrometheus(f.query.server.URL, f.query.server.HTTPConfig); err != nil {
			return until, err
		}
	}
	// A load keeps its turn to the end, so that of many pools the first are soon ready.
	step, limit := f.query.step, f.limits.polls
	if now().Sub(f.next) > 2*forecastLateSteps*step {
		limit = f.limits.loads
	}
	if err := limit.Acquire(ctx, 1); err != nil {
		return until, fmt.Errorf("wait to query Prometheus: %w", err)
	}
	defer limit.Release(1)
	for {
		until = now().Truncate(step)
		oldest := until.Add(step - f.query.history).Truncate(step)
		if f.next.Before(oldest) || f.next.After(until.Add(step)) {
			// Nothing that is kept is of use, or the clock has been set back.
			f.history.reset(step)
			f.next = oldest
		}
		f.history.dropBefore(oldest)
		end := f.next.Add((forecastPiece - 1) * step)
		if !end.Before(until) {
			return until, f.fetch(ctx, until)
		}
		if err := f.fetch(ctx, end); err != nil {
			return until, err
		}
		f.next = end.Add(step)
	}
}

func (f *forecastFeed) fetch(ctx context.Context, until time.Time) error {
	step := f.query.step
	samples, err := f.client.Range(ctx, f.query.promQL, f.next, until, step)
	if err != nil {
		return err
	}
	for _, sample := range samples {
		f.history.add(sample)
		f.next = sample.At.Add(step)
	}
	if settled := until.Add(-forecastLateSteps * step); f.next.Before(settled) {
		f.next = settled
	}
	return nil
}
