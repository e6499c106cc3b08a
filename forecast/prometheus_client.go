package forecast

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"
	"github.com/tidwall/gjson"

	"github.com/forewarm/forewarm/internal/demand/httpclient"
)

const (
	// maxAnswer is many times what one series needs.
	maxAnswer  = 8 << 20
	maxMessage = 300
	// A shorter value is no secret, and hiding it would garble messages.
	minSecret = 4
)

// prometheusClient limits the size of answers, and turns those that are not a success into errors that name the cause.
type prometheusClient struct {
	api.Client
	http    *http.Client
	host    string
	secrets *strings.Replacer
}

func newPrometheusClient(address string, httpConfig promconfig.HTTPClientConfig, signing *sigv4.SigV4Config) (*prometheusClient, error) {
	// The parser's error would repeat the address, and so its password.
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("the address of Prometheus is not an HTTP URL")
	}
	c := &prometheusClient{host: parsed.Host, secrets: secretsOf(parsed, httpConfig)}
	if c.http, err = httpclient.New(httpConfig, signing); err == nil {
		c.Client, err = api.NewClient(api.Config{Address: address})
	}
	if err != nil {
		return nil, c.explain(err)
	}
	return c, nil
}

// Do implements api.Client.
func (c *prometheusClient) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	response, err := c.http.Do(request.WithContext(ctx))
	if err != nil {
		return nil, nil, httpclient.Cause(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case err != nil:
		err = fmt.Errorf("read the answer: %w", err)
	case len(body) > maxAnswer:
		err = errors.New("the answer is too large; if the query returns many series, wrap it in sum(...)")
	case response.StatusCode != http.StatusOK:
		err = refusal(response.StatusCode, body)
	case gjson.GetBytes(body, "isPartial").Bool():
		err = errors.New("the answer is partial: some of the server's storage did not respond")
	}
	return response, body, err
}

// refusal quotes only Prometheus's own kind of error. A proxy's page may repeat the request's credentials.
func refusal(code int, body []byte) error {
	status, cause := strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code))), gjson.GetBytes(body, "error").Str
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fmt.Errorf("%s; check the credentials in httpConfig", status)
	case code == http.StatusNotFound:
		return fmt.Errorf("%s; check the URL's path, which must not include /api/v1", status)
	case cause != "":
		return fmt.Errorf("%s: %s", status, cause)
	default:
		return errors.New(status)
	}
}

// explain makes an error fit for logs and status. It keeps no chain, whose links may hold the URL.
func (c *prometheusClient) explain(err error) error {
	message := err.Error()
	if failure, ok := errors.AsType[*v1.Error](err); ok && failure.Type == v1.ErrBadResponse {
		message = "the answer is not from a Prometheus API; check the URL, and any login page in front of it"
	} else if errors.Is(err, context.DeadlineExceeded) {
		message = "no answer in time"
	}
	message, _, _ = strings.Cut(c.secrets.Replace(message), "\n")
	message = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, message)
	return fmt.Errorf("query Prometheus at %s: %.*s", c.host, maxMessage, message)
}

func secretsOf(address *url.URL, httpConfig promconfig.HTTPClientConfig) *strings.Replacer {
	var pairs []string
	hide := func(secret string) {
		if len(secret) >= minSecret {
			pairs = append(pairs, secret, "<secret>")
		}
	}
	password, _ := address.User.Password()
	hide(password)
	for _, values := range address.Query() {
		for _, value := range values {
			hide(value)
		}
	}
	hide(string(httpConfig.BearerToken))
	if auth := httpConfig.Authorization; auth != nil {
		hide(string(auth.Credentials))
	}
	if auth := httpConfig.BasicAuth; auth != nil {
		hide(string(auth.Password))
	}
	if auth := httpConfig.OAuth2; auth != nil {
		hide(string(auth.ClientSecret))
	}
	if headers := httpConfig.HTTPHeaders; headers != nil {
		for _, header := range headers.Headers {
			for _, secret := range header.Secrets {
				hide(string(secret))
			}
		}
	}
	return strings.NewReplacer(pairs...)
}
