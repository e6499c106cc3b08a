package demand

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/scheduler"
)

// triggerTimeout ends a poll that hangs, so that the trigger is seen to fail.
const triggerTimeout = 10 * time.Second

// Triggers polls each pool's triggers in the background.
type Triggers struct {
	ctx     context.Context
	changed func(pool string)

	mu    sync.Mutex
	pools map[string][]*triggerPoller
}

// TriggerReading is a trigger's last good value, which is nil if it has had none.
type TriggerReading struct {
	Name  string
	Value *float64
	// At is when the value was first read.
	At time.Time
	// Problem is why the latest poll failed.
	Problem error
}

type triggerPoller struct {
	trigger config.Trigger
	stop    context.CancelFunc
	reading TriggerReading
}

// NewTriggers polls nothing until a pool asks, and stops when ctx ends.
func NewTriggers(ctx context.Context, changed func(pool string)) *Triggers {
	return &Triggers{ctx: ctx, changed: changed, pools: map[string][]*triggerPoller{}}
}

// Watch implements Source.
func (t *Triggers) Watch(needs Needs) {
	pool := needs.Pool.Name
	t.mu.Lock()
	defer t.mu.Unlock()
	unused := t.pools[pool]
	delete(t.pools, pool)
	for _, trigger := range needs.Pool.Triggers {
		var poller *triggerPoller
		if i := slices.IndexFunc(unused, func(p *triggerPoller) bool { return reflect.DeepEqual(p.trigger, trigger) }); i >= 0 {
			poller = unused[i]
			unused = slices.Delete(unused, i, i+1)
		} else {
			poller = t.start(pool, trigger)
		}
		t.pools[pool] = append(t.pools[pool], poller)
	}
	for _, poller := range unused {
		poller.stop()
	}
}

// Read implements Source.
func (t *Triggers) Read(needs Needs, _ time.Time, into *Observations) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, poller := range t.pools[needs.Pool.Name] {
		reading := poller.reading.Proposal(poller.trigger)
		reading.ScaleDownDelay = needs.Pool.Policy.ScaleDownDelay
		into.propose(reading, poller.trigger.SubtractPods)
		into.Triggers = append(into.Triggers, poller.reading)
		into.fail(condition.SourceFailing, "trigger "+poller.trigger.Name, poller.reading.Problem)
	}
}

func (t *Triggers) start(pool string, trigger config.Trigger) *triggerPoller {
	ctx, stop := context.WithCancel(t.ctx)
	poller := &triggerPoller{trigger: trigger, stop: stop, reading: TriggerReading{Name: trigger.Name}}
	go func() {
		probe := newTriggerProbe(trigger)
		defer probe.close()
		ticker := time.NewTicker(trigger.Interval)
		defer ticker.Stop()
		for {
			now := time.Now()
			value, err := probe.value(ctx, now)
			if ctx.Err() == nil && t.take(poller, now, value, err) {
				t.changed(pool)
			}
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
		}
	}()
	return poller
}

// take reports whether the poll changed the reading.
func (t *Triggers) take(poller *triggerPoller, now time.Time, value float64, err error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := poller.reading
	poller.reading.Problem = err
	if err != nil {
		return last.Problem == nil || last.Problem.Error() != err.Error()
	}
	if last.Problem == nil && last.Value != nil && *last.Value == value {
		return false
	}
	poller.reading.Value, poller.reading.At = &value, now
	return true
}

// Proposal turns the value into placeholders.
func (r TriggerReading) Proposal(trigger config.Trigger) scheduler.Reading {
	proposal := scheduler.Reading{
		Source: "trigger/" + trigger.Name, Known: r.Value != nil && r.Problem == nil, StaleAfter: trigger.StaleAfter,
	}
	if proposal.Known && *r.Value > trigger.ActivationThreshold {
		proposal.Total = NodesFor(*r.Value, trigger.PerNode)
	}
	return proposal
}
