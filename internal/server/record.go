package server

import (
	"context"
	"time"

	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/store"
)

// refreshTimeout keeps a slow pass from holding up the acknowledgement of a change that is already stored.
const refreshTimeout = 3 * time.Second

// change stores an edit. The edit sees the cluster's own record, so it is where to decide whether the pool exists.
// It may still be running after an error: read what it sets only after a success.
func (s *server) change(c *call, pool string, edit func(*store.Record) error) error {
	return s.Store.Update(c.ctx, pool, func(record *store.Record) error {
		if err := record.Claim(definition.IdentityOf(c.daemon.WarmPools, pool)); err != nil {
			return err
		}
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

// define says what a pool is with the given record, as a pass would.
func (c *call) define(pool string, record store.Record) definition.Pool {
	facts := definition.Facts{Name: pool, Sources: c.daemon.Sources(), Stored: store.Stored{Record: record}}
	facts.Stored.Exists = record.Origin == store.OriginAPI || len(record.Holds)+len(record.Overrides) > 0
	if shown := c.shown; shown != nil && shown.Name == pool {
		facts.HasObjects, facts.Last = true, shown.Definition
	}
	return definition.Of(facts, c.now)
}
