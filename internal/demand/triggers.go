package demand

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/forecast"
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

const maxTriggerDocument = 4 << 20

// triggerProbe reads one trigger's value. It makes its client at the first poll that can, since TLS files may come late.
type triggerProbe struct {
	trigger    config.Trigger
	prometheus *forecast.Prometheus
	remote     downloader
}

func newTriggerProbe(trigger config.Trigger) *triggerProbe {
	return &triggerProbe{trigger: trigger, remote: downloader{endpoint: trigger.Endpoint, accept: "application/json"}}
}

// PollTrigger reads a trigger once.
func PollTrigger(ctx context.Context, trigger config.Trigger) (float64, error) {
	probe := newTriggerProbe(trigger)
	defer probe.close()
	return probe.value(ctx, time.Now())
}

func (p *triggerProbe) close() {
	if p.prometheus != nil {
		p.prometheus.Close()
	}
	p.remote.close()
}

func (p *triggerProbe) value(ctx context.Context, now time.Time) (value float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, triggerTimeout)
	defer cancel()
	if p.trigger.Query == "" {
		document, err := p.remote.fetch(ctx, maxTriggerDocument)
		if err != nil {
			return 0, fmt.Errorf("poll %s: %w", p.remote.host(), err)
		}
		return triggerValueIn(document, p.trigger.ValueLocation)
	}
	if endpoint := p.trigger.Endpoint; p.prometheus == nil {
		if p.prometheus, err = forecast.NewSignedPrometheus(endpoint.URL, endpoint.HTTPConfig, endpoint.SigV4); err != nil {
			return 0, err
		}
	}
	return p.prometheus.Value(ctx, p.trigger.Query, now)
}

// triggerValueIn takes a number or a quantity such as "1.5k", as KEDA does. With no location, the document is the value.
func triggerValueIn(document []byte, location string) (float64, error) {
	document = bytes.TrimPrefix(document, []byte("\ufeff"))
	if !gjson.ValidBytes(document) {
		return 0, errors.New("the answer is not JSON")
	}
	found, place := gjson.ParseBytes(document), "the answer"
	if location != "" {
		found, place = found.Get(location), fmt.Sprintf("valueLocation %q", location)
	}
	value := found.Num
	switch {
	case !found.Exists():
		return 0, fmt.Errorf("the answer has nothing at %s", place)
	case found.Type == gjson.String:
		var ok bool
		if value, ok = triggerQuantity(strings.TrimSpace(found.Str)); !ok {
			return 0, fmt.Errorf("%s is text that is not a number", place)
		}
	case found.IsArray():
		return 0, fmt.Errorf("%s is a list; end the path with .# for its length", place)
	case found.Type != gjson.Number:
		return 0, fmt.Errorf("%s is not a number", place)
	}
	if value < 0 || math.IsInf(value, 0) {
		return 0, fmt.Errorf("%s is %g, which is no amount of demand", place, value)
	}
	return value, nil
}

// triggerQuantity keeps exponents from the quantity parser, which takes minutes over 1e-999999999.
func triggerQuantity(text string) (float64, bool) {
	if number := gjson.Parse(text); gjson.Valid(text) && number.Type == gjson.Number {
		return number.Num, true
	}
	if len(text) > 32 || strings.ContainsAny(text, "eE") || !strings.ContainsAny(text, "0123456789") {
		return 0, false
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity.AsApproximateFloat64(), err == nil
}
