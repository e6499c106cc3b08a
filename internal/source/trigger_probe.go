package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/forecast"
	"github.com/forewarm/forewarm/internal/httpclient"
)

const maxTriggerDocument = 4 << 20

// triggerProbe reads one trigger's value. It makes its client at the first poll that can, since TLS files may come late.
type triggerProbe struct {
	trigger    config.Trigger
	prometheus *forecast.Prometheus
	client     *http.Client
}

// PollTrigger reads a trigger once.
func PollTrigger(ctx context.Context, trigger config.Trigger) (float64, error) {
	probe := &triggerProbe{trigger: trigger}
	defer probe.close()
	return probe.value(ctx)
}

func (p *triggerProbe) close() {
	if p.prometheus != nil {
		p.prometheus.Close()
	}
	if p.client != nil {
		p.client.CloseIdleConnections()
	}
}

func (p *triggerProbe) value(ctx context.Context) (value float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, triggerTimeout)
	defer cancel()
	endpoint := p.trigger.Endpoint
	if p.trigger.Query != "" {
		if p.prometheus == nil {
			if p.prometheus, err = forecast.NewSignedPrometheus(endpoint.URL, endpoint.HTTPConfig, endpoint.SigV4); err != nil {
				return 0, err
			}
		}
		return p.prometheus.Value(ctx, p.trigger.Query, time.Now())
	}
	if p.client == nil {
		if p.client, err = httpclient.New(endpoint.HTTPConfig, endpoint.SigV4, promconfig.WithUserAgent("forewarm")); err != nil {
			return 0, fmt.Errorf("httpConfig: %w", err)
		}
	}
	document, err := p.fetch(ctx)
	if err != nil {
		return 0, err
	}
	return triggerValueIn(document, p.trigger.ValueLocation)
}

// fetch quotes neither the address, which may hold a key, nor the answer, which a viewer may have no right to.
func (p *triggerProbe) fetch(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.trigger.Endpoint.URL, nil)
	if err != nil {
		return nil, errors.New("the url is not valid")
	}
	request.Header.Set("Accept", "application/json")
	response, err := p.client.Do(request)
	if failure := (*url.Error)(nil); errors.As(err, &failure) {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("no answer from %s: %w", request.URL.Host, firstLine{err})
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d %s", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, maxTriggerDocument+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the answer of %s: %w", request.URL.Host, err)
	case len(document) > maxTriggerDocument:
		return nil, fmt.Errorf("the answer of %s is over 4 MB", request.URL.Host)
	}
	return document, nil
}

// firstLine hides an error's later lines, which hold the bodies of other servers' answers, such as a token endpoint's.
type firstLine struct{ cause error }

func (f firstLine) Unwrap() error { return f.cause }

func (f firstLine) Error() string {
	line, _, _ := strings.Cut(f.cause.Error(), "\n")
	return line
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
