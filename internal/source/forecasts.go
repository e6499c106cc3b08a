package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/forecast"
	"github.com/forewarm/forewarm/scheduler"
)

// forecastGrace is how long past its step a reading may wait for a slow answer before it is no longer known.
const forecastGrace = 90 * time.Second

// Forecasts keeps the pools' forecasts up to date in the background. It is safe for concurrent use.
type Forecasts struct {
	changed func(pool string)
	log     *slog.Logger
	now     func() time.Time
	running sync.WaitGroup
	// One first fit and one prediction run at a time. That leaves the processor to
	// scheduled pools, and no loaded forecast queues behind those that are loading.
	fitting, predicting *semaphore.Weighted

	mu     sync.Mutex
	pools  map[string]*forecastPool
	feeds  []*forecastFeed
	closed bool
}

// forecastPool is one pool's use of a feed.
type forecastPool struct {
	name string
	feed *forecastFeed
	// These are guarded by Forecasts.mu.
	settings forecastSettings
	reading  ForecastReading
	// model belongs to the feed's goroutine.
	model forecastModel
}

// forecastSettings is what a pool's model depends on, beside its feed.
type forecastSettings struct {
	lead, reactionTime time.Duration
	quantile           float64
	zone               *time.Location
	holidays           []scheduler.Calendar
}

func (s forecastSettings) sameModel(other forecastSettings) bool {
	return s.lead == other.lead && s.quantile == other.quantile && s.zone.String() == other.zone.String()
}

// NewForecasts calls changed, from its own goroutines, whenever a pool has a new reading.
func NewForecasts(changed func(pool string), log *slog.Logger) *Forecasts {
	return &Forecasts{
		changed: changed, log: log, now: time.Now, pools: map[string]*forecastPool{},
		fitting: semaphore.NewWeighted(1), predicting: semaphore.NewWeighted(1),
	}
}

// Set starts, updates or, if the pool has none, removes a pool's forecast. It is cheap when nothing has changed.
func (f *Forecasts) Set(pool config.Pool, holidays []scheduler.Calendar) {
	if pool.Forecast == nil {
		f.Remove(pool.Name)
		return
	}
	query := forecastQuery{pool.Forecast.Prometheus, pool.Forecast.Query, pool.Forecast.Step, pool.Forecast.History}
	settings := forecastSettings{
		pool.Policy.LeadTime, pool.Forecast.ReactionTime, pool.Forecast.Quantile, cmp.Or(pool.Policy.Location, time.UTC), holidays,
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return
	}
	entry := f.pools[pool.Name]
	if entry == nil || !reflect.DeepEqual(entry.feed.query, query) {
		f.remove(pool.Name)
		entry = &forecastPool{name: pool.Name, feed: f.feedFor(query)}
		entry.feed.pools = append(entry.feed.pools, entry)
		f.pools[pool.Name] = entry
	}
	if entry.settings.zone == nil || !entry.settings.sameModel(settings) {
		entry.feed.nudge()
	}
	entry.settings = settings
}

// feedFor shares a feed between pools, and a server's limits between its feeds.
func (f *Forecasts) feedFor(query forecastQuery) *forecastFeed {
	limits := newForecastLimits()
	for _, feed := range f.feeds {
		if feed.query.server.URL == query.server.URL {
			if limits = feed.limits; reflect.DeepEqual(feed.query, query) {
				return feed
			}
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	feed := &forecastFeed{query: query, limits: limits, stop: stop, wake: make(chan struct{}, 1)}
	f.feeds = append(f.feeds, feed)
	f.running.Go(func() { feed.run(ctx, f.now, func(problem error) { f.update(ctx, feed, problem) }) })
	return feed
}

// update gives each of a feed's pools a new reading, or the feed's problem.
func (f *Forecasts) update(ctx context.Context, feed *forecastFeed, problem error) {
	f.mu.Lock()
	pools := slices.Clone(feed.pools)
	f.mu.Unlock()
	for _, pool := range pools {
		f.mu.Lock()
		settings, before := pool.settings, pool.reading
		f.mu.Unlock()

		reading, err := before, problem
		if err == nil {
			reading, err = f.read(ctx, pool, settings)
		}
		if err != nil {
			reading = before
			reading.Known, reading.Problem = false, err
		}
		if ctx.Err() != nil {
			return
		}
		f.mu.Lock()
		pool.reading = reading
		f.mu.Unlock()
		f.logChange(pool.name, before, reading)
		f.changed(pool.name)
	}
}

func (f *Forecasts) read(ctx context.Context, pool *forecastPool, settings forecastSettings) (ForecastReading, error) {
	history, turn := &pool.feed.history, f.predicting
	current := pool.model.fits(settings, history)
	if !current {
		turn = f.fitting
	}
	if err := turn.Acquire(ctx, 1); err != nil {
		return ForecastReading{}, err
	}
	defer turn.Release(1)
	if !current {
		if err := pool.model.fit(settings, pool.feed.query, history); err != nil {
			return ForecastReading{}, fmt.Errorf("fit the forecast: %w", err)
		}
	}
	return pool.model.read(settings, history), nil
}

func (f *Forecasts) logChange(pool string, before, after ForecastReading) {
	switch {
	case after.Problem != nil && fmt.Sprint(before.Problem) != after.Problem.Error():
		f.log.Warn("forecast has a problem", "pool", pool, "error", after.Problem)
	case after.Known && !before.Known:
		f.log.Info("forecast is ready", "pool", pool, "method", after.Method)
	case after.Method != before.Method && after.Method == string(forecast.MethodFixed):
		f.log.Info("forecast falls back to a fixed headroom", "pool", pool)
	}
}

// Reading never blocks. A pool without a forecast has the zero value.
func (f *Forecasts) Reading(pool string, now time.Time) ForecastReading {
	f.mu.Lock()
	defer f.mu.Unlock()
	entry := f.pools[pool]
	if entry == nil {
		return ForecastReading{}
	}
	reading := entry.reading
	if reading.Known && now.Sub(reading.At).Abs() > entry.feed.query.step+forecastGrace {
		reading.Known = false
		reading.Problem = fmt.Errorf("the newest sample is from %s; Prometheus is slow, or the clock has moved", reading.At.Format(time.RFC3339))
	}
	return reading
}

// Remove stops a pool's forecast.
func (f *Forecasts) Remove(pool string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.remove(pool)
}

func (f *Forecasts) remove(pool string) {
	entry := f.pools[pool]
	if entry == nil {
		return
	}
	delete(f.pools, pool)
	feed := entry.feed
	if feed.pools = slices.DeleteFunc(feed.pools, func(p *forecastPool) bool { return p == entry }); len(feed.pools) == 0 {
		feed.stop()
		f.feeds = slices.DeleteFunc(f.feeds, func(other *forecastFeed) bool { return other == feed })
	}
}

// Close stops every forecast and waits for them to end.
func (f *Forecasts) Close() {
	f.mu.Lock()
	f.closed = true
	for pool := range f.pools {
		f.remove(pool)
	}
	f.mu.Unlock()
	f.running.Wait()
}
