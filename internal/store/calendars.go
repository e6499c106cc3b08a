package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/internal/demand/ics"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	// calendarFormat is the version of a calendar copy's stored form.
	calendarFormat = 1
	// MaxCalendarBytes bounds a copy's Occurrences.
	MaxCalendarBytes = 512 << 10
)

// ErrNewerCalendar is a copy that a newer version wrote. It is neither used nor replaced.
var ErrNewerCalendar = errors.New("the stored copy is from a newer Forewarm")

// CalendarCopy is the occurrences of one calendar's document around the present. It holds no URL and no event's text.
type CalendarCopy struct {
	Name string
	// Source is a digest of the document's address and filter, so that a copy is not used for another definition.
	Source string
	// FetchedAt is when the document was read.
	FetchedAt time.Time
	// Span is the time for which the copy is complete.
	Span scheduler.Interval
	// Occurrences comes from ics.Events.EncodeExcerpt.
	Occurrences string

	// A copy that has been read has one of these.
	Excerpt *ics.Excerpt
	Err     error
}

// CalendarCopies keeps each calendar's copy in a ConfigMap.
type CalendarCopies struct{ byRole[CalendarCopy] }

// WatchCalendarCopies calls changed with each copy until ctx ends, and with nil for one that was deleted.
func WatchCalendarCopies(ctx context.Context, client kubernetes.Interface, namespace, instance string, changed func(name string, stored *CalendarCopy)) *CalendarCopies {
	c := newByRole(client, namespace, naming{instance, "calendar", "calendar"}, Kind[CalendarCopy]{
		Format: calendarFormat, Decode: decodeCalendar,
		Changed: func(name string, _, after *Item[CalendarCopy]) { changed(name, copyIn(after)) },
	})
	c.Start(ctx)
	return &CalendarCopies{c}
}

func copyIn(item *Item[CalendarCopy]) *CalendarCopy {
	switch {
	case item == nil:
		return nil
	case errors.Is(item.Err, errNewerFormat):
		return &CalendarCopy{Name: item.Key, Err: ErrNewerCalendar}
	case item.Err != nil:
		return &CalendarCopy{Name: item.Key, Err: fmt.Errorf("the stored copy cannot be read: %w", item.Err)}
	}
	return &item.Value
}

// Put stores a copy. It fails if the one last seen has changed since.
func (c *CalendarCopies) Put(ctx context.Context, stored CalendarCopy) error {
	return c.put(ctx, stored.Name, encodeCalendar(stored))
}

func encodeCalendar(stored CalendarCopy) map[string]string {
	text := func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
	return map[string]string{
		"format": strconv.Itoa(calendarFormat), "calendar": stored.Name, "source": stored.Source,
		"fetchedAt": text(stored.FetchedAt), "from": text(stored.Span.Start), "until": text(stored.Span.End), "occurrences": stored.Occurrences,
	}
}

func decodeCalendar(name string, data map[string]string) (CalendarCopy, error) {
	excerpt, err := ics.DecodeExcerpt([]byte(data["occurrences"]))
	stored := CalendarCopy{Name: name, Source: data["source"], Occurrences: data["occurrences"], Excerpt: excerpt}
	err = errors.Join(
		err, stored.FetchedAt.UnmarshalText([]byte(data["fetchedAt"])),
		stored.Span.Start.UnmarshalText([]byte(data["from"])), stored.Span.End.UnmarshalText([]byte(data["until"])),
	)
	return stored, err
}
