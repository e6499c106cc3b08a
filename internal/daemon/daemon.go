// Package daemon runs the loop around each pass: it has the clock, the queue, the Lease and the writer.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/pass"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/pool/warmpool"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/internal/wait/starts"
	"github.com/forewarm/forewarm/provisioner"
)

// Options are the daemon's settings, which last until a restart.
type Options struct {
	// Config is what ConfigPath held at the start. A signal on Reload reads it again at once.
	Config     *config.File
	ConfigPath string
	Reload     <-chan os.Signal

	// Client and Dynamic are nil in a dry run with no cluster.
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	DryRun  bool

	Instance  string
	Namespace string
	// PoolNamespaces, if set, are the only others that pools may live in.
	PoolNamespaces []string
	// OwnerClusterRole, if set, owns the workloads.
	OwnerClusterRole string
	// Image holds /forewarm-idle.
	Image string

	// Identity tells this replica from the others.
	Identity string
	Version  string
	Log      *slog.Logger
	// Now is the wall clock; nil is the system's.
	Now func() time.Time
}

// Daemon is one replica.
type Daemon struct {
	Board   *snapshot.Board
	Store   *store.Store
	Budgets *budget.Tracker
	Starts  *starts.Recorder
	// ObservePass, if set before Run, is told of each attempt to bring a pool's objects into line.
	ObservePass func(took time.Duration, err error)

	options    Options
	log        *slog.Logger
	queue      workqueue.TypedDelayingInterface[string]
	costly     costlyPasses
	lease      *lease
	ledger     *ledger.Ledger
	holdings   holdings
	writer     *writer
	reconciler *provisioner.Reconciler // nil with no cluster
	watching   bool                    // the file's watch has made its first report

	sources        *demand.Set
	calendarCopies *store.CalendarCopies // nil with no cluster
	demands        *store.Demands        // nil with no cluster
	events         events
	warmPools      *warmpool.Set
	statuses       *warmpool.Reporter

	mu      sync.Mutex
	states  map[string]pass.State
	waiters map[string][]chan struct{}
}

// A pass does no I/O, so a few workers are enough.
const passWorkers = 2

// New returns a daemon that does nothing until Run.
func New(options Options) *Daemon {
	if options.Now == nil {
		options.Now = time.Now
	}
	d := &Daemon{
		options: options, log: options.Log, queue: workqueue.NewTypedDelayingQueue[string](),
		costly: costlyPasses{namespaces: cache.NewExpiring()}, states: map[string]pass.State{}, waiters: map[string][]chan struct{}{},
	}
	d.Board = snapshot.NewBoard(snapshot.Daemon{
		Version: options.Version, Owner: provisioner.Owner{Instance: options.Instance, Home: options.Namespace}, Namespace: options.Namespace,
		Image: options.Image, DryRun: options.DryRun, Identity: options.Identity, StartedAt: options.Now(), NotReady: "starting",
		Config: options.Config, ConfigLoadedAt: options.Now(),
	})
	d.Store = store.New(store.Options{
		Client: options.Client, Namespace: options.Namespace, Instance: options.Instance, ReadOnly: options.DryRun,
		Changed: d.queue.Add, StateChanged: d.storeStateChanged,
	})
	d.lease = newLease(d)
	d.setUpMoney()
	d.writer = newWriter(clusterWrites{d}, d.lease.held, d.queue.Add)
	d.events = events{backlog: make(chan *corev1.Event, eventBacklog), log: d.log}
	d.setUpWarmPools()
	return d
}

// Run works until ctx ends, and then leaves the cluster as it is. It fails if it has to start afresh.
func (d *Daemon) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	d.sources = demand.NewSet(ctx, demand.Options{
		Client: d.options.Client, Changed: d.queue.Add, AllChanged: d.queueAll, Log: d.log,
	})
	d.sources.Calendars.Set(d.options.Config.Calendars)
	var background sync.WaitGroup
	defer func() {
		cancel(nil)
		d.queue.ShutDown()
		d.writer.shutDown()
		d.statuses.ShutDown()
		background.Wait()
		d.sources.Close()
	}()

	background.Go(func() {
		config.Watch(ctx, d.options.ConfigPath, d.options.Reload, func(file *config.File, err error) {
			d.reload(file, err)
			d.serveWarmPools(ctx)
		})
	})
	d.awaitCalendars(ctx)
	if err := d.connect(ctx); err != nil || ctx.Err() != nil {
		return err
	}

	for range passWorkers {
		background.Go(d.work)
	}
	background.Go(func() { d.watchClock(ctx) })
	d.passAll(ctx)
	d.Starts.Tick()
	background.Go(func() { d.runAccounting(ctx) })
	d.Board.UpdateDaemon(func(state *snapshot.Daemon) { state.NotReady = "" })
	d.log.Info("ready", "pools", len(d.Board.Pools()), "namespace", d.options.Namespace, "dryRun", d.options.DryRun)

	// The one gate of a dry run: only the Lease's holder starts the writer.
	if d.options.DryRun {
		<-ctx.Done()
		return nil
	}
	background.Go(func() { d.watchOwner(ctx, cancel) })
	background.Go(func() { d.tellReplicas(ctx) })
	err := d.lease.whileLeading(ctx, d.lead)
	if errors.Is(context.Cause(ctx), errOwnerReplaced) {
		return errOwnerReplaced
	}
	return err
}

// lead writes until ctx ends, and returns when no write is under way.
func (d *Daemon) lead(ctx context.Context) {
	defer d.flush("the ledger's latest totals were not stored; the next leader tells them from the cluster", d.ledger.Flush)
	var writers sync.WaitGroup
	defer writers.Wait()
	writers.Go(func() { d.writer.run(ctx, d.ObservePass) })
	// What this replica saw while nobody led is nowhere else. If this write fails, the ledger's own loop tries again.
	writers.Go(func() { _ = d.ledger.Flush(ctx) })
	writers.Go(func() { d.writeEvents(ctx) })
	writers.Go(func() { d.keepDeadlines(ctx) })
	writers.Go(func() { d.statuses.Run(ctx) })
	writers.Go(func() { d.storeCalendars(ctx) })
	writers.Go(func() { d.storeRecordings(ctx) })
	writers.Go(func() { d.storeStarts(ctx) })
}

// reload swaps in a changed file, or keeps the last good one.
func (d *Daemon) reload(file *config.File, err error) {
	first := !d.watching
	d.watching = true
	if err == nil && file.Namespace != d.options.Config.Namespace && file.Namespace != "" && file.Namespace != d.options.Namespace {
		err = fmt.Errorf("%s: namespace is now %s, but the daemon runs in %s; restart it to move", d.options.ConfigPath, file.Namespace, d.options.Namespace)
		err = config.Refused{SHA256: file.SHA256, Err: err}
	}
	if err != nil {
		d.log.Error("keeping the last good configuration", "error", err)
		d.Board.UpdateDaemon(func(state *snapshot.Daemon) {
			state.ConfigError = err
			state.ReloadFailures++
		})
		return
	}
	d.sources.Calendars.Set(file.Calendars)
	d.Board.UpdateDaemon(func(state *snapshot.Daemon) {
		state.Config, state.ConfigError, state.ConfigLoadedAt = file, nil, d.options.Now()
		if !first {
			state.Reloads++
			d.log.Info("configuration reloaded", "pools", len(file.PoolNames()))
		}
	})
	d.queueAll()
}
