package demand

import (
	"cmp"
	"context"
	"errors"
	"os"
	"reflect"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand/ics"
	"github.com/forewarm/forewarm/internal/pool/boundary"
)

const icsFetchTimeout = 30 * time.Second

// icsFeed reads one iCalendar document, for all the calendars that name it.
type icsFeed struct {
	// definition is that of the first such calendar. Only what sameFeed compares is used.
	definition config.Calendar
	remote     downloader
	stop       context.CancelFunc
	// wake asks for a fetch at once.
	wake chan struct{}
}

func hasDocument(definition config.Calendar) bool {
	return definition.Path != "" || definition.Endpoint.URL != ""
}

// sameFeed includes the credentials, so that no calendar sees what only another's may read.
func sameFeed(a, b config.Calendar) bool {
	return maxBytesOf(a) == maxBytesOf(b) && a.Path == b.Path && a.UserAgent == b.UserAgent && reflect.DeepEqual(a.Endpoint, b.Endpoint)
}

// origin gives only a URL's host: a private calendar's secret is often its path.
func (f *icsFeed) origin() string {
	return cmp.Or(f.definition.Path, "the calendar at "+f.remote.host())
}

func (f *icsFeed) read(ctx context.Context) ([]byte, error) {
	if f.definition.Path == "" {
		ctx, cancel := context.WithTimeout(ctx, icsFetchTimeout)
		defer cancel()
		return f.remote.fetch(ctx, maxBytesOf(f.definition))
	}
	file, err := os.Open(f.definition.Path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	defer file.Close()
	return readAtMost(file, maxBytesOf(f.definition))
}

func maxBytesOf(definition config.Calendar) int {
	if definition.Pool != "" {
		return boundary.MaxCalendarBytes
	}
	return ics.MaxBytes
}
