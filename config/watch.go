package config

import (
	"context"
	"crypto/sha256"
	"os"
	"time"
)

// settleTime is how long content must stay the same to count as completely written.
const settleTime = time.Second

// Watch calls report with the file as found at the start, and then once for each new content, good or bad.
// It returns when ctx ends.
//
// New content counts after two equal reads a second apart. A signal on reload reads and reports at once.
// The file is polled, because change notifications are lost when it is briefly missing or a link to it moves.
func Watch(ctx context.Context, path string, reload <-chan os.Signal, report func(*File, error)) {
	w := watcher{path: path, report: report}
	w.load()
	for {
		select {
		case <-ctx.Done():
			return
		case _, open := <-reload:
			if !open {
				reload = nil
				continue
			}
			w.load()
		case <-time.After(settleTime):
			w.poll()
		}
	}
}

// fingerprint identifies the outcome of a read.
type fingerprint struct {
	hash    [sha256.Size]byte
	failure string
}

type watcher struct {
	path           string
	report         func(*File, error)
	seen, reported fingerprint
}

func (w *watcher) read() ([]byte, error) {
	data, err := readFile(w.path)
	w.seen = fingerprint{hash: sha256.Sum256(data)}
	if err != nil {
		w.seen.failure = err.Error()
	}
	return data, err
}

func (w *watcher) load() { w.publish(w.read()) }

func (w *watcher) poll() {
	previous := w.seen
	if data, err := w.read(); w.seen == previous && w.seen != w.reported {
		w.publish(data, err)
	}
}

func (w *watcher) publish(data []byte, err error) {
	w.reported = w.seen
	if err != nil {
		w.report(nil, err)
		return
	}
	w.report(Parse(w.path, data))
}
