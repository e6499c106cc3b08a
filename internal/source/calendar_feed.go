package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/httpclient"
)

const icsFetchTimeout = 30 * time.Second

// icsQuoted finds what net/http quotes in its errors, such as the URL or a redirect's target.
var icsQuoted = regexp.MustCompile(`(?s) ?".*"`)

// icsFeed reads one iCalendar document, for all the calendars that name it.
type icsFeed struct {
	// definition is that of the first such calendar. Only what sameFeed compares is used.
	definition config.Calendar
	client     *http.Client
	stop       context.CancelFunc
	// wake asks for a fetch at once.
	wake chan struct{}
}

func hasDocument(definition config.Calendar) bool {
	return definition.Path != "" || definition.Endpoint.URL != ""
}

// sameFeed includes the credentials, so that no calendar sees what only another's may read.
func sameFeed(a, b config.Calendar) bool {
	return maxBytesOf(a) == maxBytesOf(b) && a.Path == b.Path && a.Endpoint.URL == b.Endpoint.URL && a.UserAgent == b.UserAgent && reflect.DeepEqual(a.Endpoint, b.Endpoint)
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
	most := maxBytesOf(f.definition)
	data, err := io.ReadAll(io.LimitReader(body, int64(most)+1))
	if len(data) > most {
		return nil, fmt.Errorf("it is larger than %d MB", most>>20)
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
		client, err := httpclient.New(f.definition.Endpoint.HTTPConfig, f.definition.Endpoint.SigV4, promconfig.WithUserAgent(cmp.Or(f.definition.UserAgent, "forewarm")))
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
