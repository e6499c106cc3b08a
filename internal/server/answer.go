package server

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
)

// compressFrom is about where an answer stops fitting in one packet.
const compressFrom = 1400

func problem(status int, format string, args ...any) *api.Problem {
	return &api.Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// invalid refuses a request that is well formed.
func invalid(format string, args ...any) *api.Problem {
	return problem(http.StatusUnprocessableEntity, format, args...)
}

func noSuchPool(name string) error { return problem(http.StatusNotFound, "there is no pool %s", name) }

func asProblem(err error) *api.Problem {
	if refusal, ok := errors.AsType[*api.Problem](err); ok {
		return refusal
	}
	switch {
	case errors.Is(err, store.ErrTooLarge):
		return problem(http.StatusRequestEntityTooLarge, "%v", err)
	case errors.Is(err, store.ErrUnreadable):
		return problem(http.StatusConflict, "%v; it is left as it is", err)
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, store.ErrReadOnly):
		return problem(http.StatusServiceUnavailable, "%v", err)
	default:
		return problem(http.StatusInternalServerError, "%v", err)
	}
}

// quote repeats a caller's text without letting it fill an answer or a log.
func quote(text string) string { return strconv.Quote(shorten(text, 80)) }

func shorten(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes-len("...")], "") + "..."
}

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
	return compressor
}}

func writeProblem(w http.ResponseWriter, request *http.Request, refusal *api.Problem) {
	body, _ := json.Marshal(refusal) // text and a number always encode
	write(w, request, refusal.Status, body)
}

// write sends JSON, unless the handler has set another type. A write that fails means that the client has gone.
func write(w http.ResponseWriter, request *http.Request, status int, body json.RawMessage) {
	body = append(body, '\n')
	header := w.Header()
	header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/json"))
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Vary", "Accept-Encoding")
	if status >= http.StatusBadRequest {
		header.Set("Content-Type", api.ProblemContentType)
		if request.ContentLength != 0 && request.ProtoMajor == 1 {
			hangUpAfterAnswer(w)
		}
	}
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", `Bearer realm="forewarm"`)
	case http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
	if len(body) < compressFrom || !acceptsGzip(request) {
		w.WriteHeader(status)
		_, _ = w.Write(body)
		return
	}
	header.Set("Content-Encoding", "gzip")
	w.WriteHeader(status)
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(w)
	_, _ = compressor.Write(body)
	compressor.Close()
}

// hangUpAfterAnswer keeps an answer from waiting for the rest of a slow body. Only an exceeded MaxBytesReader makes net/http
// pause before it closes. Without that pause, a client that is still sending may see a reset in place of the answer.
func hangUpAfterAnswer(w http.ResponseWriter) {
	_, _ = io.Copy(io.Discard, http.MaxBytesReader(w, io.NopCloser(strings.NewReader(" ")), 0))
}

func acceptsGzip(request *http.Request) bool {
	for coding := range strings.SplitSeq(request.Header.Get("Accept-Encoding"), ",") {
		if name, weight, weighted := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q="); name == "gzip" {
			return !weighted || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}
