package source

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/ics"
	"github.com/forewarm/forewarm/scheduler"
)

// calendarFirstRetry doubles after each failure, up to the calendar's refresh interval.
const calendarFirstRetry = 2 * time.Second

// Calendars keeps the configured calendars loaded. It is safe for concurrent use.
type Calendars struct {
	changed func()
	log     *slog.Logger
	running sync.WaitGroup

	mu       sync.Mutex
	entries  map[string]*calendarEntry
	snapshot map[string]scheduler.Calendar
	closed   bool
}

// calendarEntry is one definition of a calendar. A changed definition gets a new entry.
type calendarEntry struct {
	name       string
	definition config.Calendar
	stop       context.CancelFunc
	// tried is closed after the first attempt to load.
	tried chan struct{}

	// These are guarded by Calendars.mu.
	events  *ics.Events
	problem error
}

// NewCalendars calls changed, from its own goroutines, whenever a refresh alters what Get or Problem returns.
func NewCalendars(changed func(), log *slog.Logger) *Calendars {
	return &Calendars{changed: changed, log: log}
}

// LoadCalendars tries each named calendar once, and refreshes none. It fails only if ctx ends.
func LoadCalendars(ctx context.Context, definitions map[string]config.Calendar, names []string) (*Calendars, error) {
	used := map[string]config.Calendar{}
	for _, name := range names {
		used[name] = definitions[name]
	}
	c := NewCalendars(func() {}, slog.New(slog.DiscardHandler))
	defer c.Close()
	c.Set(used)
	return c, c.Wait(ctx)
}

// Set replaces the definitions, and keeps what has not changed. Files and URLs load in the background.
func (c *Calendars) Set(definitions map[string]config.Calendar) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	entries := make(map[string]*calendarEntry, len(definitions))
	for name, definition := range definitions {
		entries[name] = c.entries[name]
		if old := c.entries[name]; old == nil || !reflect.DeepEqual(old.definition, definition) {
			entries[name] = c.start(name, definition, old)
		}
	}
	for name, old := range c.entries {
		if entries[name] != old {
			old.stop()
		}
	}
	c.entries = entries
	c.publish()
}

func (c *Calendars) start(name string, definition config.Calendar, old *calendarEntry) *calendarEntry {
	ctx, stop := context.WithCancel(context.Background())
	entry := &calendarEntry{name: name, definition: definition, stop: stop, tried: make(chan struct{})}
	if definition.Endpoint.URL == "" && definition.Path == "" {
		entry.events = &ics.Events{}
		close(entry.tried)
		return entry
	}
	// Adding a date or changing a password must not cost the last good copy.
	if old != nil && old.definition.Endpoint.URL == definition.Endpoint.URL &&
		old.definition.Path == definition.Path && old.definition.Match == definition.Match {
		entry.events = old.events
	}
	c.running.Go(func() { c.refresh(ctx, entry) })
	return entry
}

func (c *Calendars) refresh(ctx context.Context, entry *calendarEntry) {
	markTried := sync.OnceFunc(func() { close(entry.tried) })
	defer markTried()
	feed := icsFeed{definition: entry.definition}
	defer feed.close()

	interval := max(entry.definition.RefreshInterval, 10*time.Millisecond)
	for retry := calendarFirstRetry; ; {
		events, err := feed.load(ctx, time.Now())
		if ctx.Err() != nil {
			return
		}
		altered := c.record(entry, events, err)
		markTried()
		if altered {
			c.changed()
		}
		wait := interval
		if err != nil {
			wait, retry = min(retry, interval), min(2*retry, interval)
		} else {
			retry = calendarFirstRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// record keeps the last good events through a failure, and says whether anything is new.
func (c *Calendars) record(entry *calendarEntry, events *ics.Events, problem error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if problem == nil {
		problem = events.Skipped
	} else {
		events = entry.events
	}
	newEvents, newProblem := events != entry.events, fmt.Sprint(problem) != fmt.Sprint(entry.problem)
	entry.events, entry.problem = events, problem
	switch {
	case newProblem && problem != nil:
		c.log.Warn("calendar has a problem", "calendar", entry.name, "error", problem, "usable", events != nil)
	case newProblem || newEvents:
		c.log.Info("calendar loaded", "calendar", entry.name, "events", events.Len())
	}
	if newEvents {
		c.publish()
	}
	return newEvents || newProblem
}

func (c *Calendars) publish() {
	c.snapshot = make(map[string]scheduler.Calendar, len(c.entries))
	for name, entry := range c.entries {
		switch definition := &entry.definition; {
		case entry.events != nil:
			c.snapshot[name] = &calendarUnion{definition, entry.events}
		case len(definition.Dates) > 0 || definition.Country != "":
			c.snapshot[name] = scheduler.PartialCalendar{Calendar: &calendarUnion{definition, &ics.Events{}}}
		}
	}
}

// Names lists the calendars, sorted.
func (c *Calendars) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.entries))
}

// Loaded reports whether a calendar has been read whole at least once.
func (c *Calendars) Loaded(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[name] != nil && c.entries[name].events != nil
}

// Get returns what is known of the calendars. The caller must not change the map.
func (c *Calendars) Get() map[string]scheduler.Calendar {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.snapshot
}

// Problem says why the last load of a calendar failed, or which events it left out. Get may still hold the calendar.
func (c *Calendars) Problem(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry := c.entries[name]; entry != nil {
		return entry.problem
	}
	return nil
}

// Wait returns once each calendar has been tried, whether or not it loaded.
func (c *Calendars) Wait(ctx context.Context) error {
	c.mu.Lock()
	entries := c.entries
	c.mu.Unlock()
	for name, entry := range entries {
		select {
		case <-entry.tried:
		case <-ctx.Done():
			return fmt.Errorf("wait for calendar %s: %w", name, ctx.Err())
		}
	}
	return nil
}

// Close stops the refreshes and waits for them to end.
func (c *Calendars) Close() {
	c.mu.Lock()
	c.closed = true
	for _, entry := range c.entries {
		entry.stop()
	}
	c.mu.Unlock()
	c.running.Wait()
}
