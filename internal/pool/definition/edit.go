package definition

import (
	"slices"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/store"
)

// Prepare readies a pool's record for a change of its overrides. A record starts afresh when the pool's
// definition has ended, and loses its overrides when they were a definition that the file has replaced.
func (p Pool) Prepare(record *store.Record) {
	switch {
	case !p.Exists():
		*record = store.Record{Origin: store.OriginAPI}
	case record.Origin == store.OriginAPI && p.Origin != store.OriginAPI:
		record.Origin, record.Overrides = store.OriginFile, nil
	}
}

// FirstProblems checks a record's overrides as they are now, and as each expiry leaves them.
// It gives the instant of the first problems.
func FirstProblems(name string, sources []Source, record store.Record, now time.Time) (time.Time, config.Problems) {
	instants := []time.Time{now}
	for _, override := range record.Overrides {
		if override.ExpiresAt.After(now) {
			instants = append(instants, override.ExpiresAt)
		}
	}
	slices.SortFunc(instants, time.Time.Compare)
	for _, at := range slices.CompactFunc(instants, time.Time.Equal) {
		pool := Of(Facts{Name: name, Sources: sources, Stored: store.Stored{Record: record, Exists: true}}, at)
		if len(pool.Problems) > 0 && len(pool.Overrides) > 0 {
			return at, pool.Problems
		}
	}
	return time.Time{}, nil
}

// End is when a pool made through the API with a ttl ends. It is zero for any other.
func End(record store.Record) (end time.Time) {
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
