package httpclient

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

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
