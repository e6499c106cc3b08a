package ledger

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

// Start watches the ledger's ConfigMaps until ctx ends. Observe nothing until Loaded returns nil.
// LastAlive is the latest time at which a daemon may have run before this one; zero is unknown.
func (l *Ledger) Start(ctx context.Context, lastAlive time.Time) (loaded func() error) {
	l.stored.Start(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastAlive, l.watchProblem = clamp(lastAlive, time.Unix(0, 0), l.now()), l.stored.Problem
	return l.stored.Problem
}

// receive brings a shard up to date with its ConfigMaps.
func (l *Ledger) receive(s *shard) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var current *document
	var months []*document
	for _, item := range l.stored.List(strconv.Itoa(s.index)) {
		if d := documentOf(item, l.options.Instance); d.isCurrent() {
			current = d
		} else {
			months = append(months, d)
		}
	}
	slices.SortFunc(months, func(a, b *document) int { return int(a.month.First - b.month.First) })
	if !slices.EqualFunc(months, s.months, func(a, b *document) bool { return a.stored == b.stored }) {
		s.months = months
		l.revision++
	}
	switch {
	case s.writing: // a new version may be that same write, which only its answer tells
	case current == nil && s.current != nil:
		// The leader writes it again from memory.
		s.current = nil
		s.touch(l.now())
		l.revision++
	case current != nil && (s.current == nil || watch.Version(current.stored) > watch.Version(s.current.stored)):
		if s.current = current; current.err == nil {
			l.reload(s)
		}
		l.revision++
	}
}

// reload takes the stored accounts, and lays on them what this process has seen and they lack.
func (l *Ledger) reload(s *shard) {
	now := l.now()
	s.accounts, s.changedAt = map[string]*account{}, time.Time{}
	for pool, stored := range s.current.accounts {
		s.accounts[pool] = stored.clone()
	}
	for pool, w := range s.watched {
		if w.last.Known {
			l.meter(pool, w.last, time.Time{}, now)
		}
		unstored := w.unstored
		w.unstored = nil
		for _, start := range unstored {
			if a := s.accounts[pool]; a != nil && !a.Counted.has(start.Start) {
				s.bookStart(pool, start, now)
			}
		}
	}
}
