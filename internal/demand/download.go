package demand

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	promconfig "github.com/prometheus/common/config"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand/httpclient"
)

// downloader fetches one URL. Its errors quote neither the URL, which may hold a key, nor the answer, which a viewer
// may have no right to. It makes its client at the first fetch that can, since TLS files may come late.
type downloader struct {
	endpoint          config.Endpoint
	userAgent, accept string
	client            *http.Client
}

// host is all of the URL that may be shown.
func (d *downloader) host() string {
	if address, err := url.Parse(d.endpoint.URL); err == nil {
		return address.Host
	}
	return ""
}

func (d *downloader) fetch(ctx context.Context, maxBytes int) ([]byte, error) {
	if d.client == nil {
		client, err := httpclient.New(d.endpoint.HTTPConfig, d.endpoint.SigV4, promconfig.WithUserAgent(cmp.Or(d.userAgent, "forewarm")))
		if err != nil {
			return nil, fmt.Errorf("apply httpConfig: %w", err)
		}
		d.client = client
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.endpoint.URL, nil)
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	if d.accept != "" {
		request.Header.Set("Accept", d.accept)
	}
	response, err := d.client.Do(request)
	if err != nil {
		return nil, httpclient.Cause(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return readAtMost(response.Body, maxBytes)
}

func (d *downloader) close() {
	if d.client != nil {
		d.client.CloseIdleConnections()
	}
}

func readAtMost(document io.Reader, maxBytes int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(document, int64(maxBytes)+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("the document is larger than %d MB", maxBytes>>20)
	}
	return data, err
}
