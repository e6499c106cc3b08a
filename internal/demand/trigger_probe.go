package demand

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/forecast"
)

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
