// Package httpclient makes the client for an httpConfig.
package httpclient

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"
)

// credentialsTimeout bounds the search for AWS credentials, which may ask several servers.
const credentialsTimeout = 30 * time.Second

// New makes no request, unless signing is set and its credentials must be fetched.
func New(settings promconfig.HTTPClientConfig, signing *sigv4.SigV4Config, options ...promconfig.HTTPClientOption) (*http.Client, error) {
	if signing == nil {
		return promconfig.NewClientFromConfig(settings, "forewarm", options...)
	}
	// The signer would send its session token on to any host that a redirect names.
	settings.FollowRedirects = false
	client, err := promconfig.NewClientFromConfig(settings, "forewarm", options...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), credentialsTimeout)
	defer cancel()
	signed, err := sigv4.NewSigV4RoundTripper(signing, client.Transport, sigv4.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	client.Transport = signer{signed, &http.Client{Transport: client.Transport}}
	return client, nil
}

// signer lets CloseIdleConnections reach the transport behind it.
type signer struct {
	http.RoundTripper
	unsigned *http.Client
}

func (s signer) CloseIdleConnections() { s.unsigned.CloseIdleConnections() }

var (
	quoted = regexp.MustCompile(` ?"(?:[^"\\]|\\.)*"`)
	// errorCode is a quotation such as OAuth's "invalid_client".
	errorCode = regexp.MustCompile(`^ ?"[a-z_]+"$`)
)

// Cause returns a client's error without what may be secret: the addresses that it quotes, such as a redirect's
// target, and its later lines, which hold the answer of another server, such as a token endpoint.
func Cause(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return redacted{err}
}

type redacted struct{ cause error }

func (r redacted) Unwrap() error { return r.cause }

func (r redacted) Error() string {
	line, _, _ := strings.Cut(r.cause.Error(), "\n")
	return quoted.ReplaceAllStringFunc(line, errorCode.FindString)
}
