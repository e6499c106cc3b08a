package daemon

import (
	"time"

	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/internal/workload"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// poolState is what one pass of a pool leaves for the next. The queue never runs two at once.
type poolState struct {
	last      *snapshot.Pool
	lastOrder order
	resolved  resolution
	shape     *workload.Shape

	memory scheduler.Memory
	// decided is set once memory has been filled, and led once that was as the leader, whose memory is the one that counts.
	decided, led bool
	// unstoredSince is when memory began to differ from the record's, and storeNow is set once that matters.
	unstoredSince time.Time
	storeNow      bool

	// These are since when the file has lacked the pool, and since when it has clashed with the record.
	absentSince, clashSince time.Time
	terminated              bool
}

// pass is one look at one pool.
type pass struct {
	*Daemon
	state   *poolState
	replica snapshot.Daemon
	stored  store.Stored
	now     time.Time
	// current is the count in the cluster, if exists.
	current int
	exists  bool

	pool     *snapshot.Pool
	problems problems
	order    order
	promote  bool
	// wake is how long until time alone calls for another pass; zero is never.
	wake time.Duration
}

func (d *Daemon) pass(name string, state *poolState) {
	p := &pass{Daemon: d, state: state, replica: d.Board.Daemon(), stored: d.Store.Get(name), now: d.options.Now().Round(0)}
	p.pool = &snapshot.Pool{Name: name, At: p.now, Record: p.stored.Record, Origin: store.OriginFile}
	if d.reconciler != nil {
		p.current, p.exists = d.reconciler.Count(name)
	}

	switch {
	case p.stored.Err != nil:
		p.freezeUnreadable()
	case !p.replica.Config.Has(name) && !p.stored.DefinesPool(p.now):
		if !p.retire() {
			return
		}
	case p.resolve():
		shapeless := p.follow()
		p.observe()
		p.decide()
		if shapeless != "" {
			p.onlyLower(p.pool.Decision.Count, p.pool.Decision.Reason, shapeless)
		}
	}
	p.publish()
	p.finish()
}

func (p *pass) decide() {
	pool := p.pool
	pool.Decision, pool.Memory = scheduler.Decide(pool.Config.Policy, p.now, pool.Inputs, p.inherit())
	p.state.memory, p.state.decided, p.state.led = pool.Memory, true, p.replica.Leading
	p.noteStaleSources()

	if kept := min(p.current, pool.Decision.MaxCount); pool.Decision.Count < kept && p.Store.Problem() != nil {
		pool.Decision.Count = kept
		pool.Decision.Reason = "The count is kept, because the stored holds cannot be read."
	}
	p.wakeAt(pool.Decision.ValidUntil)
	p.order.target = &provisioner.Target{Spec: pool.Config.Spec, Count: pool.Decision.Count, Reason: pool.Decision.Reason}
	p.order.keep = p.keepsake()
}

// freeze leaves the count as it is.
func (p *pass) freeze(reason string) {
	pool := p.pool
	if pool.Config.Name == "" {
		pool.Config = p.lastConfig()
	}
	count := p.current
	if last := p.state.last; !p.exists && last != nil {
		count = last.Decision.Count
	}
	pool.Frozen, pool.Decision = true, scheduler.Decision{Count: count, MaxCount: count, Reason: reason}
}

// onlyLower is for a pool whose objects cannot be rendered. It buys nothing, but a suspension, a cap or a release still counts.
func (p *pass) onlyLower(count int, reason, otherwise string) {
	p.freeze(otherwise)
	p.order.target = nil
	if count < p.current {
		p.pool.Decision.Count, p.pool.Decision.Reason = count, reason
		p.order.lower = &provisioner.Target{Count: count, Reason: reason}
	}
}

func (p *pass) publish() {
	pool := p.pool
	pool.Status = provisioner.Status{DesiredPods: pool.Decision.Count}
	if p.reconciler != nil {
		pool.Status = p.reconciler.Status(pool.Config.Spec, pool.Decision.Count, p.now)
		p.wakeAt(pool.Status.RecheckAt)
	}
	p.noteLeadTime()
	if err := p.writer.failure(pool.Name); err != nil {
		p.problems.add(snapshot.ConditionApplyFailing, "WriteRefused", err.Error())
	}
	pool.Status.Conditions = p.problems.after(pool.Status.Conditions, p.state.last, p.now)
	p.Board.Publish(pool)
	p.logChanges(p.state.last, pool)
	if last := p.state.last; last != nil && !last.Record.ReconcileAt.Equal(pool.Record.ReconcileAt) {
		p.writer.hurry(pool.Name)
	}
	p.state.last = pool
}

func (p *pass) finish() {
	p.state.lastOrder = p.order
	if p.replica.Leading {
		p.writer.submit(p.pool.Name, p.order)
	}
	if p.wake > 0 {
		p.queue.AddAfter(p.pool.Name, p.wake-p.options.Now().Round(0).Sub(p.now))
	}
}

// wakeAt ignores the zero time.
func (p *pass) wakeAt(at time.Time) {
	if !at.IsZero() {
		p.wakeIn(at.Sub(p.now))
	}
}

func (p *pass) wakeIn(wait time.Duration) {
	if wait = max(wait, time.Millisecond); p.wake == 0 || wait < p.wake {
		p.wake = wait
	}
}
