package source

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/forewarm/forewarm/config"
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

// Read returns a reading for each of triggers, keeps polling those, and stops the pool's others. It never blocks.
func (t *Triggers) Read(pool string, triggers []config.Trigger) []TriggerReading {
	t.mu.Lock()
	defer t.mu.Unlock()
	unused := t.pools[pool]
	delete(t.pools, pool)
	var readings []TriggerReading
	for _, trigger := range triggers {
		var poller *triggerPoller
		if i := slices.IndexFunc(unused, func(p *triggerPoller) bool { return reflect.DeepEqual(p.trigger, trigger) }); i >= 0 {
			poller = unused[i]
			unused = slices.Delete(unused, i, i+1)
		} else {
			poller = t.start(pool, trigger)
		}
		t.pools[pool] = append(t.pools[pool], poller)
		readings = append(readings, poller.reading)
	}
	for _, poller := range unused {
		poller.stop()
	}
	return readings
}

// Remove stops a pool's triggers.
func (t *Triggers) Remove(pool string) { t.Read(pool, nil) }

func (t *Triggers) start(pool string, trigger config.Trigger) *triggerPoller {
	ctx, stop := context.WithCancel(t.ctx)
	poller := &triggerPoller{trigger: trigger, stop: stop, reading: TriggerReading{Name: trigger.Name}}
	go func() {
		probe := &triggerProbe{trigger: trigger}
		defer probe.close()
		ticker := time.NewTicker(trigger.Interval)
		defer ticker.Stop()
		for {
			value, err := probe.value(ctx)
			if ctx.Err() == nil && t.take(poller, value, err) {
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
func (t *Triggers) take(poller *triggerPoller, value float64, err error) bool {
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
	poller.reading.Value, poller.reading.At = &value, time.Now()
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
