package definition

import (
	"encoding/json"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/store"
)

// A Source is one place where pools are defined, as it is at one moment.
type Source interface {
	// Names lists the pools that it defines without a record.
	Names() []string
	// find returns false for a name that it leaves to the next source.
	find(pool string, record store.Record, now time.Time) (entry, bool)
}

// Sources lists where pools are defined. The first that takes a name owns it. WarmPools may be nil.
func Sources(file *config.File, warmPools WarmPools) []Source {
	return []Source{warmPoolSource{file, warmPools}, fileSource{file}, apiSource{file}}
}

// entry is what a source has under one name.
type entry struct {
	origin store.Origin
	// resolver is nil if the name is the source's, but defines no pool.
	resolver resolver
	warmPool *WarmPool
	// deleted is set if the definition is known to be gone, and unknown says why the source cannot tell.
	deleted bool
	unknown config.Problems
}

// A resolver lays an override, which may be nil, on a pool's definition. Resolvers are compared to reuse a result,
// so two may be equal only if they resolve alike.
type resolver interface {
	resolve(pool string, override json.RawMessage) Resolved
}

func find(sources []Source, pool string, record store.Record, now time.Time) (entry, bool) {
	for _, source := range sources {
		if found, ok := source.find(pool, record, now); ok {
			return found, true
		}
	}
	return entry{origin: store.OriginFile}, false
}

type fileSource struct{ file *config.File }

func (s fileSource) Names() []string { return s.file.PoolNames() }

func (s fileSource) find(pool string, _ store.Record, _ time.Time) (entry, bool) {
	return entry{origin: store.OriginFile, resolver: s}, s.file.Has(pool)
}

func (s fileSource) resolve(pool string, override json.RawMessage) (r Resolved) {
	r.Config, r.Problems = s.file.Resolve(pool, override)
	return r
}

// apiSource has the pools whose overrides are their whole definition. The file supplies their calendars and compute kinds.
type apiSource struct{ file *config.File }

func (apiSource) Names() []string { return nil }

func (s apiSource) find(_ string, record store.Record, now time.Time) (entry, bool) {
	return entry{origin: store.OriginAPI, resolver: fileSource(s)}, record.Origin == store.OriginAPI && len(record.Overrides.Live(now)) > 0
}
