package warmpool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/provisioner"
)

const (
	reportWorkers    = 4
	reportsPerSecond = 50
	reportTimeout    = 10 * time.Second
	retryReportAfter = 5 * time.Second
)

var errNotLeading = errors.New("the Lease is not held")

// ReporterOptions say what a status is made from.
type ReporterOptions struct {
	Board *snapshot.Board
	// Spend gives a pool's spend in this month, or nil.
	Spend    func(pool string) *float64
	Leading  func() bool
	Recorder provisioner.Recorder
	Log      *slog.Logger
}

// A Reporter writes the status of a Set's WarmPools, on workers of its own, so that no count waits for one.
type Reporter struct {
	ReporterOptions
	set   *Set
	queue workqueue.TypedDelayingInterface[string]
	rate  *rate.Limiter
}

// NewReporter returns a Reporter that writes nothing until Run.
func NewReporter(set *Set, options ReporterOptions) *Reporter {
	return &Reporter{
		ReporterOptions: options, set: set, queue: workqueue.NewTypedDelayingQueue[string](),
		rate: rate.NewLimiter(reportsPerSecond, reportsPerSecond),
	}
}

// Check has a pool's status looked at. It ignores a pool that is not a WarmPool's, and any on a replica that does not lead.
func (r *Reporter) Check(pool string) {
	if _, isWarmPool := config.WarmPoolNamed(pool); isWarmPool && r.Board.Daemon().Leading {
		r.queue.Add(pool)
	}
}

// Applied says that a WarmPool's objects have been written. It ignores nil.
func (r *Reporter) Applied(w *definition.WarmPool) {
	if w == nil {
		return
	}
	if current, _ := r.set.lookUp(w.PoolName()); current.lastApplied != w {
		r.set.update(w.PoolName(), func(e *entry) { e.lastApplied = w })
		r.Check(w.PoolName())
	}
}

// Run returns when ctx has ended and no write is under way.
func (r *Reporter) Run(ctx context.Context) {
	context.AfterFunc(ctx, r.ShutDown)
	var workers sync.WaitGroup
	defer workers.Wait()
	for range reportWorkers {
		workers.Go(func() {
			for pool, shutDown := r.queue.Get(); !shutDown; pool, shutDown = r.queue.Get() {
				if err := r.report(ctx, pool); err != nil && ctx.Err() == nil {
					r.Log.Warn("a WarmPool's status was not written", "pool", pool, "error", err)
					r.queue.AddAfter(pool, retryReportAfter)
				}
				r.queue.Done(pool)
			}
		})
	}
}

// ShutDown ends the queue of a Reporter, whether or not it has run.
func (r *Reporter) ShutDown() { r.queue.ShutDown() }

func (r *Reporter) report(ctx context.Context, pool string) error {
	current, exists := r.set.lookUp(pool)
	if !exists || ctx.Err() != nil {
		return nil
	}
	// Finding the next change takes several decisions, so not even that is done sooner.
	if wait := time.Until(current.lastWrite.Add(figuresEvery)); wait > 0 {
		r.queue.AddAfter(pool, wait)
		return nil
	}
	next, known := view{
		entry: current, daemon: r.Board.Daemon(), shown: r.Board.Pool(pool), applied: current.lastApplied == current.pool,
		spend: r.Spend(pool), now: time.Now(),
	}.next()
	if next.Spend != "" {
		r.queue.AddAfter(pool, spendEvery) // spend grows with no pass
	}
	at, differs := due(current.status, next, current.lastWrite)
	if !known || !differs {
		return nil
	}
	if wait := time.Until(at); wait > 0 {
		r.queue.AddAfter(pool, wait)
		return nil
	}
	err := r.write(ctx, current, next)
	r.set.update(pool, func(e *entry) { e.lastWrite = time.Now() })
	return err
}

// write replaces the whole status. The test keeps it off a WarmPool that was made again meanwhile.
func (r *Reporter) write(ctx context.Context, current entry, next Status) error {
	w := current.pool
	status, err := json.Marshal(next)
	if err == nil {
		err = r.rate.Wait(ctx)
	}
	if err != nil {
		return err
	}
	if !r.Leading() {
		return errNotLeading
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	field, expected := "uid", string(w.Identity.UID)
	yielding := next.readyReason() == reasonNoTeam
	if yielding {
		field, expected = "resourceVersion", current.version // another installation may have written since
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/%s","value":%q},{"op":"add","path":"/status","value":%s}]`, field, expected, status)
	_, err = r.set.options.Client.Resource(Resource).Namespace(w.Namespace).
		Patch(ctx, w.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: "forewarm"}, "status")
	switch {
	case apierrors.IsNotFound(err), yielding && apierrors.IsInvalid(err):
	case err != nil:
		return err
	default:
		r.recordReadiness(current, next)
	}
	return nil
}

// recordReadiness makes an Event of each new answer of Ready, and of each refused generation.
func (r *Reporter) recordReadiness(current entry, next Status) {
	w, ready := current.pool, meta.FindStatusCondition(next.Conditions, conditionReady)
	refusedAgain := ready.Reason == reasonInvalidSpec && current.status.ObservedGeneration != next.ObservedGeneration
	// The daemon has no right to Events in a namespace that is no team's.
	if current.status.readyReason() == ready.Reason && !refusedAgain || ready.Reason == reasonNoTeam {
		return
	}
	eventType := corev1.EventTypeWarning
	if ready.Status == metav1.ConditionTrue {
		eventType = corev1.EventTypeNormal
	}
	subject := &corev1.ObjectReference{APIVersion: config.WarmPoolAPIVersion, Kind: "WarmPool", Namespace: w.Namespace, Name: w.Name, UID: w.Identity.UID}
	r.Recorder.Event(subject, eventType, ready.Reason, ready.Message)
}

// The least time between two writes of one WarmPool's status, by what has changed.
const (
	figuresEvery = time.Second
	// A reason may quote a value that moves at every poll.
	wordsEvery = 30 * time.Second
	spendEvery = time.Hour
)

// due says when a status is to be written. It is false if there is nothing to write.
func due(stored, next Status, lastWrite time.Time) (time.Time, bool) {
	same := equality.Semantic.DeepEqual
	respent := stored
	respent.Spend, respent.SpendAsOf = next.Spend, next.SpendAsOf
	sameButSpend := same(respent, next)
	switch {
	case sameButSpend && stored.Spend == next.Spend, next.yieldsTo(stored):
		return time.Time{}, false
	case sameButSpend && stored.SpendAsOf != nil:
		return stored.SpendAsOf.Add(spendEvery), true
	case same(respent.withoutWords(), next.withoutWords()):
		return lastWrite.Add(wordsEvery), true
	}
	return lastWrite.Add(figuresEvery), true
}

// yieldsTo keeps two installations from overwriting each other for ever. Only the one that has applied the pool always writes.
func (s Status) yieldsTo(stored Status) bool {
	if stored.ServedBy == "" || stored.ServedBy == s.ServedBy {
		return false
	}
	switch s.readyReason() {
	case reasonNoTeam:
		return true
	case reasonApplied:
		return false
	}
	return stored.readyReason() != reasonNoTeam && stored.ObservedGeneration >= s.ObservedGeneration
}

func (s Status) readyReason() string {
	if ready := meta.FindStatusCondition(s.Conditions, conditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}

func (s Status) withoutWords() Status {
	conditions := make([]metav1.Condition, len(s.Conditions))
	for i, c := range s.Conditions {
		c.Message = ""
		conditions[i] = c
	}
	s.Reason, s.NextChange, s.NextDesiredPods, s.Conditions = "", nil, nil, conditions
	return s
}
