package definition

import (
	"encoding/json"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/store"
)

// A Source is one place where pools are defined, as it is at one moment. Its values must be comparable,
// and equal only while they resolve every pool alike.
type Source interface {
	Origin() store.Origin
	// Names lists the pools that it defines without a record.
	Names() []string
	Defines(pool string, record store.Record, now time.Time) bool
	// Resolve lays an override, which may be nil, on a pool's definition.
	Resolve(pool string, override json.RawMessage) (config.Pool, config.Problems)
}

// Sources lists where pools are defined. The first that defines a name owns it.
// WarmPools may be nil.
func Sources(file *config.File, warmPools WarmPools) []Source {
	sources := []Source{fileSource{file}, apiSource{file}}
	if warmPools != nil {
		sources = append(sources, warmPoolSource{file: file, all: warmPools})
	}
	return sources
}

type fileSource struct{ *config.File }

func (fileSource) Origin() store.Origin { return store.OriginFile }

func (s fileSource) Names() []string { return s.PoolNames() }

func (s fileSource) Defines(pool string, _ store.Record, _ time.Time) bool { return s.Has(pool) }

// apiSource has the pools whose overrides are their whole definition. The file supplies their calendars and compute kinds.
type apiSource struct{ *config.File }

func (apiSource) Origin() store.Origin { return store.OriginAPI }

func (apiSource) Names() []string { return nil }

func (apiSource) Defines(_ string, record store.Record, now time.Time) bool {
	return record.Origin == store.OriginAPI && len(record.Overrides.Live(now)) > 0
}
