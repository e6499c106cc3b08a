package demand

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand/httpclient"
	"github.com/forewarm/forewarm/internal/demand/ics"
	"github.com/forewarm/forewarm/internal/pool/boundary"
	"github.com/forewarm/forewarm/scheduler"
)

// calendarFirstRetry doubles after each failure, up to the calendar's refresh interval.
const calendarFirstRetry = 2 * time.Second

// selection is what a calendar's filter made of one version of its document.
type selection struct {
	hash   [sha256.Size]byte
	events *ics.Events
	err    error
	// tooLarge is the size of events that were dropped, because their team had no room for them.
	tooLarge int
}

// feedFor returns a running feed that will soon fetch the document. The caller holds mu.
func (c *Calendars) feedFor(definition config.Calendar) *icsFeed {
	if i := slices.IndexFunc(c.feeds, func(feed *icsFeed) bool { return sameFeed(feed.definition, definition) }); i >= 0 {
		signal(c.feeds[i].wake)
		return c.feeds[i]
	}
	if _, known := c.turns[definition.Team]; !known {
		c.turns[definition.Team] = teamTurns{semaphore.NewWeighted(teamFetches), semaphore.NewWeighted(1)}
	}
	ctx, stop := context.WithCancel(c.ctx)
	feed := &icsFeed{definition: definition, turns: c.turns[definition.Team], stop: stop, wake: make(chan struct{}, 1)}
	feed.client = &httpclient.Client{Settings: definition.Endpoint.HTTPConfig, Signing: definition.Endpoint.SigV4, UserAgent: cmp.Or(definition.UserAgent, userAgent)}
	c.feeds = append(c.feeds, feed)
	c.running.Go(func() { c.refresh(ctx, feed) })
	return feed
}

// entriesOf gives the calendars that the next fetch is for, which answers any wake so far.
func (c *Calendars) entriesOf(feed *icsFeed) (entries []*calendarEntry, interval time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	drain(feed.wake)
	interval = 7 * calendarDay
	for _, entry := range c.entries {
		if entry.feed == feed {
			entries, interval = append(entries, entry), min(interval, entry.definition.RefreshInterval)
		}
	}
	return entries, max(interval, 10*time.Millisecond)
}

func (c *Calendars) refresh(ctx context.Context, feed *icsFeed) {
	defer feed.client.Close()
	for retry := calendarFirstRetry; ctx.Err() == nil; {
		entries, wait := c.entriesOf(feed)
		if c.load(ctx, feed, entries) {
			retry = calendarFirstRetry
		} else {
			wait, retry = min(retry, wait), min(2*retry, wait)
		}
		sleep(ctx, wait, feed.wake)
	}
}

// load fetches a document once for all its calendars, and parses it only if it is new to one of them.
func (c *Calendars) load(ctx context.Context, feed *icsFeed, entries []*calendarEntry) (ok bool) {
	isOwn, turns := feed.definition.Pool != "", feed.turns
	if isOwn {
		if turns.fetch.Acquire(ctx, 1) != nil {
			return false
		}
		defer turns.fetch.Release(1)
	}
	now := time.Now().Round(0)
	data, readErr := feed.read(ctx)
	hash, parse := sha256.Sum256(data), sync.OnceValues(func() (*ics.Document, error) { return ics.Parse(data) })
	if readErr == nil && isOwn {
		if turns.work.Acquire(ctx, 1) != nil {
			return false
		}
		defer turns.rest(time.Now())
	}
	var altered []*calendarEntry
	for _, entry := range entries {
		var events *ics.Events
		err := readErr
		if err == nil {
			events, err = c.prepare(entry, hash, parse, now)
		}
		if ctx.Err() != nil {
			return false
		}
		if err != nil {
			err = fmt.Errorf("load %s: %w", feed.origin(), err)
		}
		if ok = ok || err == nil; c.record(entry, events, now, err) {
			altered = append(altered, entry)
		}
		entry.markTried()
	}
	c.announce(altered...)
	return ok
}

// prepare does all the slow work, so that no pass waits for it.
func (c *Calendars) prepare(entry *calendarEntry, hash [sha256.Size]byte, parse func() (*ics.Document, error), now time.Time) (*ics.Events, error) {
	selected := &entry.selected
	if selected.hash != hash || selected.tooLarge > 0 && c.checkRoom(entry, selected.tooLarge) == nil {
		document, err := parse()
		if *selected = (selection{hash: hash, err: err}); err == nil {
			selected.events, selected.err = document.Select(ics.Filter{Summary: entry.definition.Match, Description: entry.definition.MatchDescription, Exclude: entry.definition.Exclude})
		}
	}
	if selected.err != nil {
		return nil, selected.err
	}
	for _, pattern := range c.patternsFor(entry.name) {
		selected.events.HasCount(pattern)
	}
	if err := selected.events.Prepare(scheduler.Interval{Start: now.AddDate(-1, 0, 0), End: now.AddDate(2, 0, 0)}); entry.definition.Pool == "" {
		return selected.events, err
	} else if err != nil {
		*selected = selection{hash: hash, err: err}
	} else if err := c.checkRoom(entry, selected.events.Size()); err != nil {
		*selected = selection{hash: hash, err: err, tooLarge: selected.events.Size()}
	}
	return selected.events, selected.err
}

// record keeps the last good events through a failure, and says whether anything is new.
func (c *Calendars) record(entry *calendarEntry, events *ics.Events, fetchedAt time.Time, problem error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	oldEvents, oldCopy := entry.events, c.followed(entry)
	if problem == nil {
		entry.events, entry.fetchedAt, problem = events, fetchedAt, events.Skipped
		// A fetch that has just ended is the latest word, whatever the clock of the copy's writer says.
		if stored := c.copies[entry.name]; stored != nil && stored.FetchedAt.After(fetchedAt) {
			entry.fetchedAt = stored.FetchedAt
		}
	}
	newProblem := fmt.Sprint(problem) != fmt.Sprint(entry.problem)
	entry.problem = problem
	stored := c.followed(entry)
	_, wasPartial := c.snapshot[entry.name].(scheduler.PartialCalendar)
	runOut := stored != nil && !wasPartial && !time.Now().Before(stored.Span.End)
	newEvents := entry.events != oldEvents || stored != oldCopy || runOut
	switch {
	case newProblem && problem != nil:
		c.log.Warn("calendar has a problem", "calendar", entry.name, "error", problem, "usable", entry.events != nil || stored != nil)
	case problem == nil && (newProblem || newEvents):
		c.log.Info("calendar loaded", "calendar", entry.name, "events", events.Len())
	}
	if newEvents {
		c.publish()
	}
	return newEvents || newProblem
}

const icsFetchTimeout = 30 * time.Second

// icsFeed reads one iCalendar document, for all the calendars that name it.
type icsFeed struct {
	// definition is that of the first such calendar. Only what sameFeed compares is used.
	definition config.Calendar
	client     *httpclient.Client
	turns      teamTurns
	stop       context.CancelFunc
	// wake asks for a fetch at once.
	wake chan struct{}
}

// sameFeed includes the credentials, so that no calendar sees what only another's may read.
func sameFeed(a, b config.Calendar) bool {
	return maxBytesOf(a) == maxBytesOf(b) && a.Team == b.Team && a.Path == b.Path && a.URLFile == b.URLFile &&
		a.UserAgent == b.UserAgent && reflect.DeepEqual(a.Endpoint, b.Endpoint)
}

// origin gives only a URL's host: a private calendar's secret is often its path.
func (f *icsFeed) origin() string {
	if f.definition.URLFile != "" {
		return "the calendar whose URL is in " + f.definition.URLFile
	}
	return cmp.Or(f.definition.Path, "the calendar at "+httpclient.Host(f.definition.Endpoint.URL))
}

func (f *icsFeed) read(ctx context.Context) ([]byte, error) {
	if f.definition.Path != "" {
		file, err := os.Open(f.definition.Path)
		if err != nil {
			return nil, errors.Unwrap(err) // the caller names the path
		}
		defer file.Close()
		return httpclient.ReadAtMost(file, maxBytesOf(f.definition))
	}
	address, err := f.definition.ReadURL() // each time, since a Secret can change
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, icsFetchTimeout)
	defer cancel()
	return f.client.Get(ctx, address, "", maxBytesOf(f.definition))
}

func maxBytesOf(definition config.Calendar) int {
	if definition.Pool != "" {
		return boundary.MaxCalendarBytes
	}
	return ics.MaxBytes
}

const (
	// teamFetches is how many of a team's documents are in memory at once.
	teamFetches = 4
	// teamRest is how many times as long as its work a team's calendars rest afterwards. They take a fifth of a core at most.
	teamRest = 4
)

// teamTurns keep the calendars of one team's WarmPools from slowing the daemon.
type teamTurns struct{ fetch, work *semaphore.Weighted }

// rest gives the turn to work back, after a pause in proportion to the work.
func (t teamTurns) rest(began time.Time) {
	time.AfterFunc(teamRest*time.Since(began), func() { t.work.Release(1) })
}

// checkRoom says why a WarmPool's calendar of some size cannot be kept beside its team's others, or is nil.
func (c *Calendars) checkRoom(entry *calendarEntry, size int) error {
	if entry.definition.Pool == "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range c.entries {
		if other != entry && other.events != nil && other.definition.Pool != "" && other.definition.Team == entry.definition.Team {
			size += other.events.Size()
		}
	}
	if size > boundary.MaxTeamCalendarBytes {
		return fmt.Errorf("the calendars of team %s would take over %d MB of memory; use fewer, or narrow them with match, or ask the platform for one in its file",
			entry.definition.Team, boundary.MaxTeamCalendarBytes>>20)
	}
	return nil
}
