package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

const (
	// SyncEvery is how often to call Sync. A change waits at least that long, so that the counts go first.
	SyncEvery = 250 * time.Millisecond
	// writeEvery gathers the changes of a busy shard into one write.
	writeEvery   = 2 * time.Second
	writeTimeout = 5 * time.Second
	// followerWait is longer than a takeover. By then a leader has written whatever it saw.
	followerWait = 30 * time.Second
	// storedIDs is the most starts that one ConfigMap lists by id.
	storedIDs = 4000
)

// Sync closes the days that have ended and, on the leader, stores what has changed.
// It writes one ConfigMap at a time, so it adds little to a busy API server's load.
func (l *Ledger) Sync(ctx context.Context) error { return l.sync(ctx, false) }

// Flush is Sync with no delay, for a leader that is about to stop.
func (l *Ledger) Flush(ctx context.Context) error { return l.sync(ctx, true) }

func (l *Ledger) sync(ctx context.Context, atOnce bool) (first error) {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	for _, s := range l.shards {
		l.mu.Lock()
		now := l.now()
		l.rollOver(s, now)
		leading := l.options.Leading()
		if !leading && !l.options.ReadOnly {
			l.agreeWithStored(s, now)
		}
		due := !s.changedAt.IsZero() && (atOnce || now.Sub(s.changedAt).Abs() >= SyncEvery && now.Sub(s.writtenAt).Abs() >= writeEvery)
		l.mu.Unlock()
		if !leading {
			continue
		}
		var err error
		if due {
			err = l.writeCurrent(ctx, s)
		}
		if err == nil {
			err = l.archive(ctx, s)
		}
		first = cmp.Or(first, err)
		if errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			break
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writeProblem = first
	return first
}

// rollOver books the meters that have run past midnight, and drops the accounts of pools that have gone.
func (l *Ledger) rollOver(s *shard, now time.Time) {
	today := DayOf(now, l.zone)
	midnight := Days{today, today}.In(l.zone).Start
	for pool, a := range s.accounts {
		switch w := s.watched[pool]; {
		case !a.Meter.Since.Before(midnight):
		case w == nil && a.Meter.Count == 0 && len(a.entries) == 0:
			delete(s.accounts, pool)
			s.touch(now)
		case w != nil && w.last.Known && a.Meter.Count > 0:
			s.settle(pool, now, now, l.zone)
		}
	}
}

// agreeWithStored ends the small differences of a follower that saw a change only after the leader had written it.
func (l *Ledger) agreeWithStored(s *shard, now time.Time) {
	if s.changedAt.IsZero() || now.Sub(s.changedAt) < followerWait || s.current == nil || s.current.err != nil {
		return
	}
	if maps.EqualFunc(s.accounts, s.current.accounts, func(own, stored *account) bool { return own.Meter.sameRate(stored.Meter) }) {
		l.reload(s)
	}
}

func (l *Ledger) writeCurrent(ctx context.Context, s *shard) error {
	l.mu.Lock()
	next, listing := successorOf(s.current, s.index, Days{}), 0
	for _, a := range s.accounts {
		listing += min(1, len(a.Counted.Later))
	}
	for pool, a := range s.accounts {
		next.accounts[pool] = a.clone()
		next.accounts[pool].Counted = a.Counted.shortened(storedIDs / max(1, listing))
	}
	changedAt := s.changedAt
	s.changedAt, s.writtenAt, s.writing = time.Time{}, l.now(), true
	l.mu.Unlock()

	written, err := l.write(ctx, next)

	l.mu.Lock()
	if s.writing = false; err == nil {
		s.current = written
	} else {
		s.changedAt = changedAt
	}
	l.mu.Unlock()
	l.receive(s)
	return err
}

// write is a compare-and-swap. After a conflict, the watch brings the other side.
func (l *Ledger) write(ctx context.Context, d *document) (*document, error) {
	if d.err != nil {
		return nil, d.err
	}
	configMap, err := d.encode(l.options.Namespace, l.options.Instance)
	if err != nil {
		return nil, err
	}
	if !l.options.Leading() {
		return nil, fmt.Errorf("write the ledger's ConfigMap %s: the Lease is not held", configMap.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	item, err := l.stored.Swap(ctx, configMap)
	if err != nil {
		return nil, fmt.Errorf("write the ledger's ConfigMap %s: %w", configMap.Name, err)
	}
	return documentOf(item, l.options.Instance), nil
}

// keptMonths is the most months that KeptDays can touch.
const keptMonths = 15

// archive moves closed days from the current ConfigMap to their months. It takes only what is stored, and removes
// a day only once its month has it, so a crash between any two writes loses nothing and doubles nothing.
func (l *Ledger) archive(ctx context.Context, s *shard) error {
	l.mu.Lock()
	stored, today := s.current, DayOf(l.now(), l.zone)
	months := s.monthsWithClosedDays(today)
	l.mu.Unlock()
	if len(months) == 0 {
		return nil
	}
	for _, month := range months {
		if month.err != nil {
			return month.err
		}
	}
	for _, month := range months {
		if _, err := l.write(ctx, month); err != nil {
			return err
		}
		l.receive(s)
	}

	l.mu.Lock()
	for pool, a := range s.accounts {
		closed := func(entries []Entry) []Entry {
			return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Day >= today })
		}
		if slices.Equal(closed(a.entries), closed(stored.entriesOf(pool))) {
			a.entries = slices.DeleteFunc(a.entries, func(e Entry) bool { return e.Day < today })
		}
	}
	l.mu.Unlock()
	if err := l.writeCurrent(ctx, s); err != nil {
		return err
	}
	return l.expire(ctx, today)
}

// monthsWithClosedDays gives the next version of each month for which the stored accounts have days before today.
func (s *shard) monthsWithClosedDays(today Day) map[Days]*document {
	if s.current == nil {
		return nil
	}
	months := map[Days]*document{}
	for pool, a := range s.current.accounts {
		for i, entry := range a.entries {
			if entry.Day >= today {
				continue
			}
			days := entry.Day.Month()
			if months[days] == nil {
				stored := s.monthOf(entry.Day)
				if months[days] = successorOf(stored, s.index, days); stored != nil {
					maps.Copy(months[days].accounts, stored.accounts)
				}
			}
			entries := slices.Clone(months[days].entriesOf(pool))
			if firstOfDay := !slices.ContainsFunc(a.entries[:i], func(e Entry) bool { return e.Day == entry.Day }); firstOfDay {
				entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Day == entry.Day })
			}
			months[days].accounts[pool] = &account{entries: append(entries, entry)}
		}
	}
	return months
}

// expire deletes the months that are older than KeptDays. It leaves the latest keptMonths whatever the date,
// so that a clock which is wrong by years deletes no history.
func (l *Ledger) expire(ctx context.Context, today Day) error {
	l.mu.Lock()
	var all []*document
	var ends []Day
	for _, s := range l.shards {
		for _, month := range s.months {
			all, ends = append(all, month), append(ends, month.month.Last)
		}
	}
	l.mu.Unlock()
	slices.Sort(ends)
	if ends = slices.Compact(ends); len(ends) <= keptMonths {
		return nil
	}
	for _, month := range all {
		if month.month.Last >= min(today-KeptDays, ends[len(ends)-keptMonths]) || !l.options.Leading() {
			continue
		}
		request, cancel := context.WithTimeout(ctx, writeTimeout)
		err := l.stored.Delete(request, month.stored)
		cancel()
		if err != nil {
			return err
		}
		l.receive(l.shards[month.shard])
	}
	return nil
}
