package server

import (
	"context"
	"slices"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/store"
)

// refreshTimeout keeps a slow pass from holding up the acknowledgement of a change that is already stored.
const refreshTimeout = 3 * time.Second

// change stores an edit. The edit sees the cluster's own record, so it is where to decide whether the pool exists.
// It may still be running after an error: read what it sets only after a success.
func (s *server) change(c *call, pool string, edit func(*store.Record) error) error {
	return s.Store.Update(c.ctx, pool, func(record *store.Record) error {
		record.DropExpired(c.now)
		return edit(record)
	})
}

// refreshed returns a pool's snapshot after a stored change, or nil if there is none that shows it.
func (s *server) refreshed(c *call, pool string) *snapshot.Pool {
	ctx, cancel := context.WithTimeout(c.ctx, refreshTimeout)
	defer cancel()
	if err := s.Refresh(ctx, pool); err != nil {
		s.Log.Warn("a change is stored, but its effect is not known yet", "pool", pool, "error", err)
		return nil
	}
	return s.Board.Pool(pool)
}

func exists(c *call, pool string, record *store.Record) bool {
	return c.daemon.Config.Has(pool) || record.DefinesPool(c.now)
}

// inForce resolves a pool as the daemon does. That keeps only the safeguards of invalid overrides, and none if the file has taken the pool over.
func inForce(c *call, pool string, record *store.Record) config.Pool {
	file := c.daemon.Config
	if !file.Has(pool) || record.Origin == store.OriginFile {
		for _, overrides := range []store.Overrides{record.Overrides, record.Overrides.Safeguards()} {
			if resolved, problems := file.Resolve(pool, overrides.Document(c.now)); len(problems) == 0 {
				return resolved
			}
		}
	}
	resolved, _ := file.Resolve(pool, nil) // the empty pool, if the file lacks it
	return resolved
}

// settleOrigin starts afresh when a pool's definition has moved between the file and the API, or has ended.
func settleOrigin(c *call, record *store.Record) {
	switch inFile := c.daemon.Config.Has(c.pool); {
	case inFile && record.Origin == store.OriginAPI:
		record.Origin, record.Overrides = store.OriginFile, nil
	case !inFile && !record.DefinesPool(c.now):
		*record = store.Record{Origin: store.OriginAPI}
	}
}

// firstFault checks the overrides as they are now, and as each expiry leaves them. It gives the instant of the first problems.
func firstFault(file *config.File, pool string, overrides store.Overrides, now time.Time) (time.Time, config.Problems) {
	instants := []time.Time{now}
	for _, override := range overrides {
		if override.ExpiresAt.After(now) {
			instants = append(instants, override.ExpiresAt)
		}
	}
	slices.SortFunc(instants, time.Time.Compare)
	for _, at := range slices.CompactFunc(instants, time.Time.Equal) {
		document := overrides.Document(at)
		if document == nil {
			break // the file's pool is valid, and a pool made through the API ends here
		}
		if _, problems := file.Resolve(pool, document); len(problems) > 0 {
			return at, problems
		}
	}
	return time.Time{}, nil
}

// endOf is when a pool made with a ttl ends. It is zero for any other.
func endOf(record *store.Record) (end time.Time) {
	for _, override := range record.Overrides {
		if record.Origin != store.OriginAPI || override.ExpiresAt.IsZero() {
			return time.Time{}
		}
		if override.ExpiresAt.After(end) {
			end = override.ExpiresAt
		}
	}
	return end
}
