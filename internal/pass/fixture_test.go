package pass

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

var monday = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// world is one replica, its clocks, and a cluster that carries out the leader's writes at once. The pool is web unless an event names another.
type world struct {
	t      *testing.T
	name   string
	state  State
	in     Input
	status provisioner.Status
	out    Output
}

// An event changes the world before a pass.
type event func(*world)

// moment is a pass, after some events. Want is the pool's state, its count, its writes and its conditions.
type moment struct {
	after []event
	want  string
}

func after(events ...event) []event { return events }

func play(t *testing.T, moments []moment) *world {
	t.Helper()
	w := &world{t: t, name: "web", in: Input{
		Now: monday, Steady: monday, Replica: snapshot.Daemon{Namespace: "home", Leading: true},
		Stored: store.Stored{Record: store.Record{Origin: store.OriginFile}},
	}}
	for i, m := range moments {
		for _, happen := range m.after {
			happen(w)
		}
		assert.Equal(t, m.want, w.pass(), "pass %d", i+1)
	}
	return w
}

func (w *world) pass() string {
	in := &w.in
	in.Definition = definition.Of(definition.Facts{
		Name: w.name, Sources: in.Replica.Sources(), Stored: in.Stored, HasObjects: in.HasObjects, Last: w.state.Definition,
	}, in.Now)
	run := func() Output {
		p := Begin(w.state, *in)
		p.Step(budget.Bounds{})
		return p.Finish(w.status)
	}
	w.out = run()
	require.Equal(w.t, w.out, run(), "a pass changes none of its arguments")
	if settings, decides := new(Begin(w.state, *in)).Settings(); decides {
		assert.Equal(w.t, w.out.Snapshot.Config.Spec, settings.Spec, "budgets judge the pool that is decided")
	}
	w.state = w.out.State

	summary := []string{string(in.Definition.State)}
	if pool := w.out.Snapshot; pool != nil {
		summary = append(summary, fmt.Sprint(pool.Decision.Count))
		for _, condition := range pool.Status.Conditions {
			summary = append(summary, condition.Type)
		}
	}
	if in.Replica.Leading {
		summary = append(summary, w.carryOut(w.out.Writes)...)
	}
	return strings.Join(summary, " ")
}

func (w *world) carryOut(writes Writes) (done []string) {
	in := &w.in
	if writes.Record != nil {
		require.NoError(w.t, writes.Record.Apply(&in.Stored.Record))
		in.Stored.Exists, done = true, append(done, "store")
	}
	if writes.Target != nil {
		in.Current, in.HasObjects, done = writes.Target.Count, true, append(done, fmt.Sprintf("apply=%d", writes.Target.Count))
	}
	if writes.Lower != nil {
		in.Current, done = writes.Lower.Count, append(done, fmt.Sprintf("lower=%d", writes.Lower.Count))
	}
	if writes.Remove != nil {
		in.Current, in.HasObjects, done = 0, false, append(done, "remove")
		in.Stored = store.Stored{Record: store.Record{Origin: store.OriginFile}}
	}
	return done
}

func fileOf(text string) event {
	return func(w *world) {
		file, err := config.Parse("forewarm.yaml", []byte(text))
		require.NoError(w.t, err)
		w.in.Replica.Config, w.in.Replica.ConfigError = file, nil
	}
}

// fileWith defines the pool with these fields, and the default pruneAfter of 5m.
func fileWith(fields string) event {
	return fileOf("pools: [{name: web, hardwareProfile: {cpu: 1}, " + fields + "}]")
}

var fileWithout = fileOf("pools: []")

func fileBreaks(w *world) { w.in.Replica.ConfigError = errors.New("not YAML") }
func restart(w *world)    { w.state = State{} }
func follow(w *world)     { w.in.Replica.Leading = false }
func lead(w *world)       { w.in.Replica.Leading = true }
func storeFails(w *world) { w.in.StoreProblem = errors.New("forbidden") }
func storeHeals(w *world) { w.in.StoreProblem = nil }

func wait(d time.Duration) event {
	return func(w *world) { w.in.Now, w.in.Steady = w.in.Now.Add(d), w.in.Steady.Add(d) }
}

func stepClock(d time.Duration) event { return func(w *world) { w.in.Now = w.in.Now.Add(d) } }

func inCluster(count int) event {
	return func(w *world) { w.in.Current, w.in.HasObjects = count, true }
}

func hold(count int, ttl time.Duration) event {
	return func(w *world) {
		w.in.Stored.Exists = true
		w.in.Stored.Holds = append(w.in.Stored.Holds, store.Hold{ID: fmt.Sprint(len(w.in.Stored.Holds)), NodeCount: count, ExpiresAt: w.in.Now.Add(ttl)})
	}
}

func override(patch string) event {
	return func(w *world) {
		overrides, err := w.in.Stored.Overrides.Patched(json.RawMessage(patch), store.Override{SetAt: w.in.Now})
		require.NoError(w.t, err)
		w.in.Stored.Exists, w.in.Stored.Overrides = true, overrides
	}
}

func madeThroughAPI(w *world) { w.in.Stored.Origin = store.OriginAPI }

func triggerAsks(total int) event {
	return func(w *world) {
		w.in.Seen.Readings = []scheduler.Reading{{Source: "trigger/q", Known: true, Total: total, ScaleDownDelay: 10 * time.Minute, StaleAfter: time.Hour}}
	}
}

func triggerFails(w *world) {
	w.in.Seen.Readings = []scheduler.Reading{{Source: "trigger/q", ScaleDownDelay: 10 * time.Minute, StaleAfter: time.Hour}}
}
