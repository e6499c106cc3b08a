package daemon

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/pass"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/provisioner"
)

// pass observes a pool, steps it, and hands the results on. The queue never runs two for one pool at once.
func (d *Daemon) pass(name string) {
	d.mu.Lock()
	state := d.states[name]
	d.mu.Unlock()

	in := d.observe(name, state)
	p := pass.Begin(state, in)
	decided := p.Step(d.boundsOf(&p))
	out := p.Finish(d.statusOf(decided))
	d.costly.note(name, time.Since(in.Steady))
	d.account(name, out.Snapshot, in.Seen.Starts)

	if out.Snapshot == nil {
		d.sources.Stop(name)
		d.Board.Remove(name)
	} else {
		d.publish(out.Snapshot)
	}
	d.followWarmPool(in.Definition)
	if in.Definition.State == definition.Absent {
		d.forget(name)
		return
	}
	d.mu.Lock()
	d.states[name] = out.State
	d.mu.Unlock()
	if in.Replica.Leading {
		d.writer.submit(name, out.Writes)
	}
	if out.Wake > 0 {
		d.queue.AddAfter(name, out.Wake-time.Since(in.Steady))
	}
}

func (d *Daemon) observe(name string, state pass.State) pass.Input {
	in := pass.Input{
		Now: d.options.Now().Round(0), Steady: time.Now(), Replica: d.Board.Daemon(),
		Stored: d.Store.Get(name), RecordName: d.Store.Name(name), StoreProblem: d.Store.Problem(),
		WriteFailure: d.writer.failure(name), LastTerms: d.lastMeter(name).Terms,
	}
	in.LastTerms.Team = d.Budgets.TeamOf(name, in.LastTerms.Team, in.Replica.Config)
	if d.reconciler != nil {
		in.Current, in.HasObjects = d.reconciler.Count(name)
		in.ShrinksInSteps = d.reconciler.ShrinksInSteps(name)
	}
	in.Definition = definition.Of(definition.Facts{
		Name: name, Sources: in.Replica.Sources(), Stored: in.Stored, HasObjects: in.HasObjects, Last: state.Definition,
	}, in.Now)
	// A frozen pool's watches stay as they are, so that a brief slip in the file does not cost a forecast its history.
	if in.Definition.State == definition.Active {
		in.Seen = d.sources.Observe(in.Now, func(seen demand.Observations) demand.Needs {
			in.Seen = seen
			return pass.Needs(state, in)
		})
	}
	return in
}

// boundsOf reads the pool's holdings even if there is nothing to decide, since they are charged all the same.
func (d *Daemon) boundsOf(p *pass.Pass) budget.Bounds {
	pool, decides := p.Settings()
	pool.Spec.Name = p.Definition.Name
	if held := d.readHoldings(pool.Spec); decides {
		return d.Budgets.BoundsOf(pool, held, p.Replica.Config)
	}
	return budget.Bounds{}
}

func (d *Daemon) statusOf(decided *snapshot.Pool) provisioner.Status {
	switch {
	case decided == nil:
		return provisioner.Status{}
	case d.reconciler == nil:
		return provisioner.Status{DesiredPods: decided.Decision.Count}
	}
	return d.reconciler.Status(decided.Config.Spec, decided.Decision.Count, decided.At)
}

func (d *Daemon) publish(pool *snapshot.Pool) {
	last := d.Board.Pool(pool.Name)
	pool.Costly = d.costly.has(pool.Name)
	d.Board.Publish(pool)
	d.logChanges(last, pool)
	if last != nil && !last.Record.ReconcileAt.Equal(pool.Record.ReconcileAt) {
		d.writer.retry(pool.Name)
	}
}

// forget drops what is left in this replica of a pool that has gone.
func (d *Daemon) forget(name string) {
	d.writer.forget(name)
	if d.reconciler != nil {
		d.reconciler.Forget(name)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.states, name)
}

func (d *Daemon) logChanges(last, pool *snapshot.Pool) {
	var earlier []metav1.Condition
	if last != nil {
		earlier = last.Status.Conditions
	}
	if last == nil || last.Decision.Count != pool.Decision.Count {
		d.log.Info("count decided", "pool", pool.Name, "count", pool.Decision.Count, "reason", pool.Decision.Reason)
	}
	for _, condition := range pool.Status.Conditions {
		if !slices.ContainsFunc(earlier, func(c metav1.Condition) bool { return c.Type == condition.Type && c.Reason == condition.Reason }) {
			d.log.Warn("condition raised", "pool", pool.Name, "type", condition.Type, "reason", condition.Reason, "message", strings.TrimSpace(condition.Message))
		}
	}
	for _, condition := range earlier {
		if meta.FindStatusCondition(pool.Status.Conditions, condition.Type) == nil {
			d.log.Info("condition cleared", "pool", pool.Name, "type", condition.Type)
		}
	}
}
