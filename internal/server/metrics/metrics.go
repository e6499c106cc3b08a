// Package metrics exports the daemon's snapshots to Prometheus.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
)

// Metrics reads the board at each scrape, so it has nothing to forget when a pool goes.
type Metrics struct {
	registry    *prometheus.Registry
	passSeconds prometheus.Histogram
	passErrors  prometheus.Counter
}

// New returns the metrics of one replica.
func New(board *snapshot.Board, budgets *budget.Tracker) *Metrics {
	m := &Metrics{
		registry: prometheus.NewRegistry(),
		passSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "forewarm_reconcile_duration_seconds",
			Help:    "Time that one pass over one pool took.",
			Buckets: []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30},
		}),
		passErrors: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "forewarm_reconcile_errors_total",
			Help: "Passes that failed.",
		}),
	}
	m.registry.MustRegister(
		m.passSeconds, m.passErrors, &collector{board: board, budgets: budgets},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return m
}

// Handler serves a scrape.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		// One bad series must not hide every other pool.
		ErrorHandling: promhttp.ContinueOnError,
		Registry:      m.registry,
		// The route needs no token, and a scrape of many pools takes megabytes.
		MaxRequestsInFlight: 4,
	})
}

// ObservePass counts one pass over one pool.
func (m *Metrics) ObservePass(took time.Duration, err error) {
	m.passSeconds.Observe(took.Seconds())
	if err != nil {
		m.passErrors.Inc()
	}
}
