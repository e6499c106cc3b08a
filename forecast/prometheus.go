package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/common/model"
	"github.com/prometheus/sigv4"
)

const (
	// chunkSteps is far below Prometheus's limit of 11,000 points, so that a heavy query stays within its limit on samples too.
	chunkSteps     = 2880
	requestTimeout = 30 * time.Second
)

var errNoData = errors.New(`the query returns no data; check its labels, and add "or vector(0)" if no series means no demand`)

// Prometheus asks one server for demand. It is safe for concurrent use.
// Its errors name the server and the cause, and hold no credential.
type Prometheus struct {
	api    v1.API
	client *prometheusClient
}

// NewSignedPrometheus makes no request to the address, which may carry a path prefix.
// Unless signing is nil, it signs each request as Amazon's managed service needs, and fetches the credentials for that at once.
func NewSignedPrometheus(address string, httpConfig promconfig.HTTPClientConfig, signing *sigv4.SigV4Config) (*Prometheus, error) {
	client, err := newPrometheusClient(address, httpConfig, signing)
	if err != nil {
		return nil, err
	}
	return &Prometheus{v1.NewAPI(client), client}, nil
}

// Close drops idle connections.
func (p *Prometheus) Close() { p.client.http.CloseIdleConnections() }

// Value runs an instant query, which must give one number that passes Sample.Check.
func (p *Prometheus) Value(ctx context.Context, query string, at time.Time) (float64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, warnings, _, err := p.api.Query(ctx, query, at)
	var value float64
	if err == nil {
		value, err = valueOf(answer)
		err = cmp.Or(partial(warnings), err, Sample{Value: value}.Check())
	}
	if err != nil {
		return 0, p.client.explain(err)
	}
	return value, nil
}

// Range returns a query's samples at each multiple of step from one instant until another, both included.
// The query must give at most one series. A step with no data has no sample, and the values are not checked.
func (p *Prometheus) Range(ctx context.Context, query string, from, until time.Time, step time.Duration) ([]Sample, error) {
	if err := checkStep(step); err != nil {
		return nil, err
	}
	var samples []Sample
	// Caching front ends serve only chunks that are aligned in the same way each time.
	for start := from.Add(step - 1).Truncate(step); !start.After(until); {
		next := start.Truncate(chunkSteps * step).Add(chunkSteps * step)
		span := v1.Range{Start: start, End: next.Add(-step), Step: step}
		if span.End.After(until) {
			span.End = until.Truncate(step)
		}
		chunk, err := p.chunk(ctx, query, span)
		if err != nil {
			return nil, p.client.explain(err)
		}
		samples, start = append(samples, chunk...), next
	}
	return samples, nil
}

func (p *Prometheus) chunk(ctx context.Context, query string, span v1.Range) ([]Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, warnings, _, err := p.api.QueryRange(ctx, query, span)
	if err := cmp.Or(err, partial(warnings)); err != nil {
		return nil, err
	}
	matrix, ok := answer.(model.Matrix)
	switch {
	case !ok:
		return nil, errors.New("the answer to a range query is not a matrix")
	case len(matrix) > 1:
		return nil, severalSeries(len(matrix))
	case len(matrix) == 0 || matrix[0] == nil:
		return nil, nil
	case len(matrix[0].Histograms) > 0:
		return nil, errHistogram
	}
	samples, previous := make([]Sample, 0, len(matrix[0].Values)), span.Start.Add(-span.Step)
	for _, pair := range matrix[0].Values {
		// Some servers move the steps a little, or add one at either end.
		if at := pair.Timestamp.Time().UTC().Round(span.Step); at.After(previous) && !at.After(span.End) {
			samples, previous = append(samples, Sample{at, float64(pair.Value)}), at
		}
	}
	return samples, nil
}

var errHistogram = errors.New("the query returns a histogram; wrap it in histogram_count(...)")

func severalSeries(count int) error {
	return fmt.Errorf("the query returns %d series and must return one; wrap it in sum(...)", count)
}

func valueOf(answer model.Value) (float64, error) {
	switch answer := answer.(type) {
	case *model.Scalar:
		return float64(answer.Value), nil
	case model.Vector:
		switch {
		case len(answer) > 1:
			return 0, severalSeries(len(answer))
		case len(answer) == 0 || answer[0] == nil:
			return 0, errNoData
		case answer[0].Histogram != nil:
			return 0, errHistogram
		}
		return float64(answer[0].Value), nil
	default:
		return 0, errors.New("the query does not return a number; wrap a range such as [5m] in rate(...) or max_over_time(...)")
	}
}

// partial turns a warning into an error: it is how Thanos and remote reads report that data is missing.
func partial(warnings v1.Warnings) error {
	for _, warning := range warnings {
		// The engine's own remarks are about the query, and not about missing data.
		if !strings.HasPrefix(warning, "PromQL info") && !strings.HasPrefix(warning, "PromQL warning") {
			return fmt.Errorf("the answer may be partial: %s", warning)
		}
	}
	return nil
}
