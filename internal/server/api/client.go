package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
	"unicode"
)

const (
	// requestTimeout is longer than the server takes to give up on the cluster.
	requestTimeout = 15 * time.Second
	largestAnswer  = 64 << 20
)

// ErrUnreachable is a request that got no whole answer.
var ErrUnreachable = errors.New("no answer from the server")

// ClientOptions say where the daemon is, and who calls.
type ClientOptions struct {
	Server string
	// TokenFile is read for each request, so that it may rotate during a long wait. It wins over Token.
	TokenFile, Token string
	// CAFile replaces the system's certificate authorities.
	CAFile string
}

// Client calls the API. A refusal is a *Problem.
type Client struct {
	options ClientOptions
	http    *http.Client
}

// NewClient checks the options. It sends nothing.
func NewClient(options ClientOptions) (*Client, error) {
	if !strings.Contains(options.Server, "://") {
		options.Server = "http://" + options.Server
	}
	address, err := url.Parse(options.Server)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.User != nil || strings.ContainsAny(options.Server, "?#") {
		return nil, errors.New("the server must be an http or https address with no user or query, such as http://forewarm:8080")
	}
	options.Server = strings.TrimRight(options.Server, "/")

	transport := http.DefaultTransport.(*http.Transport).Clone()
	if options.CAFile != "" {
		authorities, err := os.ReadFile(options.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the certificate authority: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", options.CAFile)
		}
	}
	return &Client{options: options, http: &http.Client{
		Transport: transport, Timeout: requestTimeout,
		// A redirect can turn a write into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Close ends the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Transient reports whether the same request may succeed later, or on another replica.
func Transient(err error) bool {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.Status >= http.StatusInternalServerError || problem.Status == http.StatusTooManyRequests
	}
	return errors.Is(err, ErrUnreachable)
}

func (c *Client) token() (string, error) {
	token := c.options.Token
	if path := c.options.TokenFile; path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		if token = string(text); strings.TrimSpace(token) == "" {
			return "", fmt.Errorf("the token file %s is empty", path)
		}
	}
	if token = strings.TrimSpace(token); strings.ContainsFunc(token, unicode.IsControl) {
		return "", errors.New("a token is one line of text")
	}
	return token, nil
}

type request struct {
	method, path string
	query        url.Values
	body         []byte
}

func (c *Client) prepare(ctx context.Context, r request) (*http.Request, error) {
	token, err := c.token()
	if err != nil {
		return nil, err
	}
	prepared, err := http.NewRequestWithContext(ctx, r.method, c.options.Server+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	prepared.URL.RawQuery = r.query.Encode()
	if r.body != nil {
		prepared.Header.Set("Content-Type", "application/json")
	}
	if token != "" {
		prepared.Header.Set("Authorization", "Bearer "+token)
	}
	return prepared, nil
}

func send[T any](ctx context.Context, c *Client, r request) (answer T, err error) {
	prepared, err := c.prepare(ctx, r)
	if err != nil {
		return answer, err
	}
	response, err := c.http.Do(prepared)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, http.ErrSchemeMismatch) {
		return answer, err
	}
	if err != nil {
		return answer, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, largestAnswer))
	if err != nil {
		return answer, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return answer, c.problemOf(response, body)
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("the answer of %s is not Forewarm's: %w", c.options.Server, err)
	}
	return answer, nil
}

func (c *Client) problemOf(response *http.Response, body []byte) *Problem {
	problem := &Problem{}
	if json.Unmarshal(body, problem) != nil || problem.Detail == "" {
		// From a proxy, or from a TLS listener that was spoken to in the clear.
		problem = &Problem{Detail: fmt.Sprintf("%s answered %s", c.options.Server, response.Status)}
		if text := strings.TrimSpace(string(body)); text != "" && len(text) < 200 && !strings.HasPrefix(text, "<") {
			problem.Detail += ": " + text
		}
	}
	problem.Status = response.StatusCode
	return problem
}
