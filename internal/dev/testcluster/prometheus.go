package testcluster

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/golang/snappy"
	"google.golang.org/protobuf/encoding/protowire"
)

// PrometheusOptions are all optional.
type PrometheusOptions struct {
	// Config is the text of prometheus.yml, for scrape_configs, rule_files and alerting.
	Config string
	// Files are written beside it, by name: rule files, for one.
	Files map[string]string
	// Args are further flags.
	Args []string
}

// A Prometheus is the real server, with its remote-write receiver on.
type Prometheus struct {
	URL string

	address string
	dir     string
	args    []string
	process *Process
}

// A Series is one metric's samples. They must be newer than those that it already has.
type Series struct {
	Name    string
	Labels  map[string]string
	Samples []Sample
}

// A Sample is a value at an instant.
type Sample struct {
	Time  time.Time
	Value float64
}

// StartPrometheus runs an empty Prometheus until Close.
func StartPrometheus(ctx context.Context, options PrometheusOptions) (*Prometheus, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "forewarm-prometheus-")
	if err != nil {
		return nil, err
	}
	p := &Prometheus{URL: "http://" + address, address: address, dir: dir, args: options.Args}
	files := map[string]string{"prometheus.yml": options.Config}
	maps.Copy(files, options.Files)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			p.Close()
			return nil, err
		}
	}
	if err := p.Start(ctx); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Start brings the server back after Stop, on the same port and with the same data.
func (p *Prometheus) Start(ctx context.Context) (err error) {
	p.process, err = StartProgram(p.dir, "prometheus", append([]string{
		"--web.listen-address=" + p.address, "--web.enable-remote-write-receiver", "--storage.tsdb.retention.time=10y",
		// One huge head block takes a year of history for any series at any time, and is never compacted.
		"--storage.tsdb.min-block-duration=2y", "--storage.tsdb.max-block-duration=2y",
	}, p.args...)...)
	if err != nil {
		return err
	}
	return p.process.WaitForURL(ctx, p.URL+"/-/ready")
}

// Stop kills the server. Its data stays.
func (p *Prometheus) Stop() { p.process.Kill() }

// Close stops the server and removes its data.
func (p *Prometheus) Close() {
	p.Stop()
	_ = os.RemoveAll(p.dir) // only a temporary folder would be left
}

// Load writes samples, oldest first. They may be up to a year older than the newest that the server holds.
func (p *Prometheus) Load(ctx context.Context, series ...Series) error {
	for _, s := range series {
		body := bytes.NewReader(snappy.Encode(nil, s.writeRequest()))
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+"/api/v1/write", body)
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/x-protobuf")
		request.Header.Set("Content-Encoding", "snappy")
		if err := send(request); err != nil {
			return fmt.Errorf("load %s: %w", s.Name, err)
		}
	}
	return nil
}

// writeRequest encodes remote write's three small messages directly: their generated types come only with all of Prometheus.
func (s Series) writeRequest() []byte {
	field := func(message []byte, number protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
	}
	labels := map[string]string{"__name__": s.Name}
	maps.Copy(labels, s.Labels)
	var series []byte
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		series = field(series, 1, field(field(nil, 1, []byte(name)), 2, []byte(labels[name])))
	}
	for _, sample := range slices.SortedFunc(slices.Values(s.Samples), func(a, b Sample) int { return a.Time.Compare(b.Time) }) {
		message := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(sample.Value))
		message = protowire.AppendVarint(protowire.AppendTag(message, 2, protowire.VarintType), uint64(sample.Time.UnixMilli()))
		series = field(series, 2, message)
	}
	return field(nil, 1, series)
}

// send fails unless the answer is a success.
func send(request *http.Request) error {
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s: %s: %s", request.URL, response.Status, bytes.TrimSpace(body))
	}
	return err
}
