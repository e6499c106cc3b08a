package metrics

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
)

type collector struct {
	board   *snapshot.Board
	budgets *budget.Tracker

	mu sync.Mutex
	// followed is what each pool had added up to at this replica's last scrape as a follower.
	// The leader of that time has reported it already.
	followed map[string]totals
}

// totals are a pool's counters since the replica started.
type totals struct {
	seconds, cost float64
	preemptions   int
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, m := range catalog {
		out <- m.desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	daemon, view := c.board.Daemon(), c.budgets.Ledger().View()
	series{out: out}.daemon(daemon)
	series{out: out}.money(c.budgets, view, daemon)

	followed := map[string]totals{}
	for _, pool := range c.board.Pools() {
		tally, exists := view.Tally(pool.Name)
		if !exists {
			continue // it is about to leave the board
		}
		sums := totals{tally.Spent.Seconds, tally.Spent.Cost, pool.Status.Preemptions}
		if !daemon.Leading && !daemon.DryRun {
			followed[pool.Name] = sums
			continue
		}
		before := c.followed[pool.Name]
		// Lower sums are those of a new pool of the same name.
		if sums.seconds < before.seconds {
			before = totals{}
		}
		followed[pool.Name] = before
		series{out: out, labels: []string{pool.Name}}.pool(pool, sums.since(before), view)
	}
	c.followed = followed
}

func (t totals) since(before totals) totals {
	t.seconds -= before.seconds
	t.cost = max(0, t.cost-before.cost)
	t.preemptions = max(0, t.preemptions-before.preemptions)
	return t
}

// series writes samples that share their first labels.
type series struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s series) value(m *metric, value float64, labels ...string) {
	sample, err := prometheus.NewConstMetric(m.desc, m.kind, value, append(s.labels[:len(s.labels):len(s.labels)], labels...)...)
	if err != nil {
		sample = prometheus.NewInvalidMetric(m.desc, err)
	}
	s.out <- sample
}

func (s series) count(m *metric, count int, labels ...string) { s.value(m, float64(count), labels...) }

func (s series) flag(m *metric, set bool, labels ...string) {
	if set {
		s.value(m, 1, labels...)
	} else {
		s.value(m, 0, labels...)
	}
}

func (s series) instant(m *metric, at time.Time) {
	if !at.IsZero() {
		s.value(m, float64(at.Unix()))
	}
}

func (s series) daemon(daemon snapshot.Daemon) {
	s.value(buildInfo, 1, daemon.Version)
	s.flag(leader, daemon.Leading)
	s.flag(dryRun, daemon.DryRun)
	s.flag(ready, daemon.NotReady == "")
	s.flag(clusterFailing, daemon.ClusterError != nil)
	s.flag(reloadSuccessful, daemon.ConfigError == nil)
	s.count(reloads, daemon.Reloads)
	s.count(reloadFailures, daemon.ReloadFailures)
	s.instant(configLoadedAt, daemon.ConfigLoadedAt)
}
