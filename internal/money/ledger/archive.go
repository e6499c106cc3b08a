package ledger

import (
	"context"
	"maps"
	"slices"
)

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
