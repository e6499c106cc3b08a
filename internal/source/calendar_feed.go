package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/ics"
)

const (
	icsMaxBytes     = 10 << 20
	icsFetchTimeout = 30 * time.Second
)

// icsQuoted finds what net/http quotes in its errors, such as the URL or a redirect's target.
var icsQuoted = regexp.MustCompile(`(?s) ?".*"`)

// icsFeed reads one iCalendar document again and again, and parses it only when it differs.
type icsFeed struct {
	definition config.Calendar
	client     *http.Client

	hash   [sha256.Size]byte
	events *ics.Events
}

func (f *icsFeed) load(ctx context.Context, now time.Time) (*ics.Events, error) {
	events, err := f.parse(ctx)
	if err == nil {
		err = events.Prepare(now)
	}
	if err != nil {
		return nil, fmt.Errorf("load %s: %w", f.origin(), err)
	}
	return events, nil
}

func (f *icsFeed) parse(ctx context.Context) (*ics.Events, error) {
	data, err := f.read(ctx)
	if err != nil {
		return nil, err
	}
	if hash := sha256.Sum256(data); hash != f.hash {
		match, err := regexp.Compile(f.definition.Match)
		if err != nil {
			return nil, err
		}
		events, err := ics.Parse(data, match)
		if err != nil {
			return nil, err
		}
		f.hash, f.events = hash, events
	}
	return f.events, nil
}

// origin gives only a URL's host: a private calendar's secret is often its path.
func (f *icsFeed) origin() string {
	if address, err := url.Parse(f.definition.Endpoint.URL); err == nil && address.Host != "" {
		return "the calendar at " + address.Host
	}
	return f.definition.Path
}

func (f *icsFeed) read(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, icsFetchTimeout)
	defer cancel()
	body, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, icsMaxBytes+1))
	if len(data) > icsMaxBytes {
		return nil, errors.New("it is larger than 10 MB")
	}
	return data, err
}

func (f *icsFeed) open(ctx context.Context) (io.ReadCloser, error) {
	if f.definition.Path != "" {
		file, err := os.Open(f.definition.Path)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		return file, nil
	}
	if f.client == nil {
		client, err := promconfig.NewClientFromConfig(f.definition.Endpoint.HTTPConfig, "calendar", promconfig.WithUserAgent("forewarm"))
		if err != nil {
			return nil, fmt.Errorf("apply httpConfig: %w", err)
		}
		f.client = client
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.definition.Endpoint.URL, nil)
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	response, err := f.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, errors.New(icsQuoted.ReplaceAllString(failure.Err.Error(), ""))
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return response.Body, nil
}

func (f *icsFeed) close() {
	if f.client != nil {
		f.client.CloseIdleConnections()
	}
}
