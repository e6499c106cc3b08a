package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/money/meter"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/internal/wait/starts"
	"github.com/forewarm/forewarm/provisioner"
)

// A spent budget is noticed about this late. The longer time is for an installation with very many budgets.
const checkBudgetsEvery, checkBudgetsAtLeastEvery = 500 * time.Millisecond, 2 * time.Second

func (d *Daemon) setUpMoney() {
	d.ledger = ledger.New(ledger.Options{
		Client: d.options.Client, Namespace: d.options.Namespace, Instance: d.options.Instance, ReadOnly: d.options.DryRun,
		Leading: d.lease.held, Now: d.options.Now,
	})
	d.ledger.SetZone(d.options.Config.Timezone())
	d.holdings = holdings{latest: map[string]provisioner.Holdings{}, queue: workqueue.NewTyped[string]()}
	d.Budgets = budget.NewTracker(d.ledger, d.queue.Add)
	d.Starts = starts.New(starts.Options{
		Ledger: d.ledger, Stored: store.NewColdStarts(d.options.Client, d.options.Namespace, d.options.Instance), Now: time.Now,
		Tallies: func() bool { return d.options.DryRun || d.lease.held() },
	})
}

// lastAlive is the latest time at which a leader may have acted, going by its Lease. It is zero if that is not known.
func (d *Daemon) lastAlive(ctx context.Context) time.Time {
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	lease, err := d.options.Client.CoordinationV1().Leases(d.options.Namespace).Get(ctx, d.options.Instance, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	return lease.Spec.RenewTime.Add(renewEvery)
}

// holdings has what each pool last held, so that a slow pass cannot set a meter back.
type holdings struct {
	mu     sync.Mutex
	latest map[string]provisioner.Holdings
	// queue has the pools whose passes may come late. Their meters do not wait for that.
	queue workqueue.TypedInterface[string]
}

// clusterChanged is told of each change to a pool's objects, pods or nodes. While counts wait to be written,
// a pass could only queue behind them, so it waits too, and takes in the changes that follow.
func (d *Daemon) clusterChanged(pool string) {
	if d.queue.AddAfter(pool, d.writer.counts.timeToDrain()); d.costly.has(pool) {
		d.holdings.queue.Add(pool)
	}
}

// readHoldings takes a spec that may have only a name.
func (d *Daemon) readHoldings(spec provisioner.Spec) (held provisioner.Holdings) {
	d.holdings.mu.Lock()
	defer d.holdings.mu.Unlock()
	if d.reconciler != nil {
		held = d.reconciler.Holdings(spec, d.lastMeter(spec.Name).Namespaces)
	}
	d.holdings.latest[spec.Name] = held
	return held
}

func (d *Daemon) meterBetweenPasses() {
	queue := d.holdings.queue
	for name, shutdown := queue.Get(); !shutdown; name, shutdown = queue.Get() {
		if pool := d.Board.Pool(name); pool != nil {
			d.readHoldings(pool.Config.Spec)
			d.holdings.mu.Lock()
			if held, exists := d.holdings.latest[name]; exists {
				seen, _ := meter.Read(held, d.lastMeter(name).Terms, d.Board.Daemon().Config)
				d.ledger.Adjust(name, seen)
			}
			d.holdings.mu.Unlock()
		}
		queue.Done(name)
	}
}

// account tells the ledger and the budgets what a pass saw, and gives the pool its meter's figures.
// The pool is nil if it has gone. Any placeholders that it has left are still charged.
func (d *Daemon) account(name string, pool *snapshot.Pool, pods demand.Starts) {
	d.holdings.mu.Lock()
	defer d.holdings.mu.Unlock()
	file, held := d.Board.Daemon().Config, d.holdings.latest[name]
	last, metered := d.ledger.View().Meter(name)
	terms := last.Terms
	if pool != nil && (!pool.Frozen || pool.Definition.State == definition.Active || !metered) {
		own := pool.Config
		terms = ledger.Terms{
			Team: own.Team, Price: own.Price(), CostPerHour: own.CostPerHour, DailyBudget: own.Budget.Daily, MonthlyBudget: own.Budget.Monthly,
			CountsStarts: pods.Watched || pods.Loading && last.CountsStarts, CountsSaved: held.SeesAllPods && !own.Spec.DisablePlaceholders,
		}
	}
	if pool != nil {
		terms.Team = pool.Config.Team
	}
	seen, kept := meter.Read(held, terms, file)
	if owner := cmp.Or(cmp.Or(pool, &snapshot.Pool{}).Config.Spec.OwnedBy, d.Board.Daemon().Owner.Reference); owner != nil {
		seen.Owner = string(owner.UID)
	}
	if pool == nil {
		d.Starts.Forget(name)
		if d.Budgets.Remove(name); metered {
			d.ledger.Observe(name, seen)
		}
		if !metered || len(held.Spare) == 0 && (held.Known || last.Count == 0) {
			d.ledger.Close(name)
			delete(d.holdings.latest, name)
		}
		return
	}
	if seen.Scheduled = pool.Scheduled(); pool.Config.Spec.Backend.Traits().OnEveryNode {
		seen.Scheduled = min(seen.Scheduled, 1) * held.Slices
	}
	if measured := pool.Status.TimeToWarm; measured != nil {
		seen.TimeToWarm = measured.Seconds
	}
	d.ledger.Observe(name, seen)
	running := d.lastMeter(name)
	pool.Kept, pool.Price, pool.Slices = api.Kept{Nodes: kept, SharesOnly: held.Known && !held.SeesAllPods}, running.Price, held.Slices
	if running.Price != nil && running.Unpriced == 0 && held.Known {
		pool.Kept.CostPerHour = new(ledger.Round(*running.Price * float64(running.Count)))
	}
	d.Budgets.Decided(pool, file)
	d.Starts.Observe(starts.Seen{Pool: pool, Watched: pods.Watched, Loading: pods.Loading, Held: held.Spare})
}

func (d *Daemon) keepDeadlines(ctx context.Context) {
	d.reconciler.KeepDeadlines(ctx, provisioner.DeadlineOptions{
		After: func() time.Duration { return d.Board.Daemon().Config.AbandonAfter }, Now: d.options.Now, Leading: d.lease.held,
		Quiet: func() bool { return !d.writer.counts.busy() },
		Spec:  func(pool string) provisioner.Spec { return cmp.Or(d.Board.Pool(pool), &snapshot.Pool{}).Config.Spec },
	})
}

func (d *Daemon) lastMeter(pool string) ledger.Meter {
	last, _ := d.ledger.View().Meter(pool)
	return last
}

// runAccounting runs until ctx ends. Each job has its own goroutine, so that nothing slow delays a spent budget.
func (d *Daemon) runAccounting(ctx context.Context) {
	// A meter may be running for a pool of which nothing else is left.
	for name := range d.ledger.View().Meters() {
		if d.Board.Pool(name) == nil {
			d.queue.Add(name)
		}
	}
	var jobs sync.WaitGroup
	defer jobs.Wait()
	defer d.holdings.queue.ShutDown()
	jobs.Go(d.meterBetweenPasses)
	jobs.Go(func() {
		for sleep(ctx, starts.TickEvery) {
			d.Starts.Tick()
		}
	})
	jobs.Go(func() {
		d.repeat(ctx, time.Second, 30*time.Second, func() { d.Budgets.Project(d.Board.Daemon().Config) })
	})
	jobs.Go(func() {
		d.repeat(ctx, checkBudgetsEvery, checkBudgetsAtLeastEvery, func() {
			file := d.Board.Daemon().Config
			d.ledger.SetZone(file.Timezone())
			d.Budgets.Check(file)
		})
	})
	d.keepStoring(ctx, ledger.SyncEvery, slog.LevelError, "the ledger cannot be stored; its totals are kept in memory", d.ledger.Sync)
}

// repeat runs a job over the budgets until ctx ends. The pause grows with their pools, to the longest at 1,000,
// so that the job takes a small share of a core.
func (d *Daemon) repeat(ctx context.Context, shortest, longest time.Duration, job func()) {
	for ctx.Err() == nil {
		job()
		share := min(1, float64(d.Budgets.Budgeted())/1000)
		sleep(ctx, max(shortest, time.Duration(share*float64(longest))))
	}
}
