package daemon

import (
	"cmp"
	"context"
	"time"

	"github.com/forewarm/forewarm/internal/store"
)

const (
	// Copies are looked at when a calendar changes, but at most every copyPause, and otherwise every copyRecheck.
	copyPause   = time.Second
	copyRecheck = time.Minute
	copyTimeout = 30 * time.Second
	// unusedCopyKept outlasts a slip in the file, and the time that replicas take to see the same file.
	unusedCopyKept = time.Hour
)

// awaitCalendars keeps a restart on a holiday from opening the windows that it closes. A slow feed is not waited for.
func (d *Daemon) awaitCalendars(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	_ = d.sources.Calendars.Wait(ctx) // each pool reports the calendars that it lacks
}

// restoreCalendars returns once the stored copies have been read, so that no pass runs without them.
func (d *Daemon) restoreCalendars(ctx context.Context) {
	d.calendarCopies = store.WatchCalendarCopies(ctx, d.options.Client, d.options.Namespace, d.options.Instance, d.sources.Calendars.Follow)
	d.waitFor(ctx, "the stored calendars", cachePoll, d.calendarCopies.Problem)
}

// storeCalendars keeps the copies up to date until ctx ends. Only the leader runs it.
func (d *Daemon) storeCalendars(ctx context.Context) {
	calendars := d.sources.Calendars
	failures, unusedSince := map[string]string{}, map[string]time.Time{}
	for ctx.Err() == nil {
		failed := map[string]string{}
		for _, name := range calendars.Names() {
			if err := d.storeCalendar(ctx, name); err != nil && ctx.Err() == nil {
				if failed[name] = err.Error(); failed[name] != failures[name] {
					d.log.Warn("calendar is not stored", "calendar", name, "error", err)
				}
			}
		}
		failures, unusedSince = failed, d.deleteUnusedCalendars(ctx, unusedSince)

		sleep(ctx, copyPause)
		select {
		case <-ctx.Done():
		case <-calendars.Unsaved():
		case <-time.After(copyRecheck):
		}
	}
}

func (d *Daemon) storeCalendar(ctx context.Context, name string) error {
	stored, err := d.sources.Calendars.CopyToStore(name, time.Now())
	if stored == nil {
		return err
	}
	return d.asLeader(ctx, copyTimeout, func(ctx context.Context) error { return d.calendarCopies.Put(ctx, *stored) })
}

// deleteUnusedCalendars takes and returns the time since which each copy has had no calendar.
func (d *Daemon) deleteUnusedCalendars(ctx context.Context, before map[string]time.Time) map[string]time.Time {
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	now, unusedSince := d.options.Now(), map[string]time.Time{}
	for _, name := range d.calendarCopies.Keys() {
		stored := d.calendarCopies.Get(name)
		if stored == nil || d.sources.Calendars.NeedsCopy(name) {
			continue
		}
		unusedSince[name] = cmp.Or(before[name], now)
		if now.Sub(unusedSince[name]) >= unusedCopyKept && d.lease.held() {
			if err := d.calendarCopies.Delete(ctx, stored); err != nil {
				d.log.Warn("an unused calendar's copy is not deleted", "calendar", name, "error", err)
			}
		}
	}
	return unusedSince
}
