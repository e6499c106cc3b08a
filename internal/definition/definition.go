// Package definition says what a pool is, who defines it, and where it stands in its lifecycle. It does no I/O.
package definition

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/store"
)

// State is a stage of a pool's lifecycle. docs/architecture.md has the diagram.
type State string

const (
	// Absent is a name that nothing defines, and of which the cluster holds nothing.
	Absent State = "absent"
	// Active is a pool with a valid definition.
	Active State = "active"
	// Invalid is a pool whose definition does not resolve.
	Invalid State = "invalid"
	// Removed is a pool that has left its source and waits to be pruned.
	Removed State = "removed"
	// Terminated is a pool made through the API that has lost its last field, or a deleted WarmPool. It does not wait for pruneAfter.
	Terminated State = "terminated"
	// Unreadable is a pool whose record this version cannot open.
	Unreadable State = "unreadable"
)

// Facts are what is known of one name.
type Facts struct {
	Name    string
	Sources []Source
	Stored  store.Stored
	// HasObjects is set if the cluster holds any of the pool's workloads.
	HasObjects bool
	// Last is the previous answer for this name, if there was one.
	Last Pool
}

// Pool is the answer.
type Pool struct {
	Name   string
	State  State
	Origin store.Origin
	// Config is whole if the pool is Active. If it is Invalid or Removed, only the safeguards in it mean anything.
	// If it is Unreadable, this is the source's pool without overrides, or empty.
	Config config.Pool
	// Overrides are the live ones that lie on the definition, or that are the definition.
	Overrides store.Overrides
	// Problems say why the pool is Invalid. An Active pool has some when its overrides, other than the safeguards, are ignored.
	Problems config.Problems
	// Superseded is set while the record holds a definition that an earlier source has replaced.
	Superseded bool

	// WarmPool is nil unless the cluster has one for this pool. Spec is the one in force, and SpecProblems say why that is not the latest.
	WarmPool     *WarmPool
	Spec         json.RawMessage
	SpecProblems config.Problems

	source   Source
	document json.RawMessage
}

// Of is the one place that decides a pool's definition and state.
func Of(facts Facts, now time.Time) Pool {
	if _, ok := config.WarmPoolNamed(facts.Name); ok {
		return ofWarmPool(facts, now)
	}
	return of(facts, now)
}

func of(facts Facts, now time.Time) Pool {
	record := facts.Stored.Record
	pool := Pool{Name: facts.Name, Origin: store.OriginFile}
	for _, source := range facts.Sources {
		if source.Defines(facts.Name, record, now) {
			pool.source, pool.Origin = source, source.Origin()
			break
		}
	}
	// The overrides of a pool made through the API are not meant to lie on another definition.
	replaced := record.Origin == store.OriginAPI && pool.Origin != store.OriginAPI
	if !replaced {
		pool.Overrides = record.Overrides.Live(now)
	}

	switch {
	case facts.Stored.Err != nil && pool.source == nil:
		pool.State, pool.Origin = Unreadable, store.OriginAPI
	case facts.Stored.Err != nil:
		pool.State = Unreadable
		pool.Config, _ = pool.source.Resolve(pool.Name, nil) // only to show
	case pool.source != nil:
		pool.Superseded = replaced && len(record.Overrides.Live(now)) > 0
		pool.resolve(facts.Last, now)
	case !facts.Stored.Exists && !facts.HasObjects:
		pool.State = Absent
	case record.Origin == store.OriginAPI && !facts.Last.declared():
		pool.State, pool.Origin = Terminated, store.OriginAPI
	default:
		pool.State = Removed
		pool.Config, _ = safeguardsAlone(pool.Overrides, now) // they were checked when they were set
	}
	return pool
}

// declared is true of a pool that comes from somewhere other than the API, or last did.
func (p Pool) declared() bool {
	return (p.State == Active || p.State == Removed) && p.Origin != store.OriginAPI
}

// Defined reports whether some source has the pool.
func (p Pool) Defined() bool { return p.source != nil }

// Exists reports whether the pool is shown, and can be stopped.
func (p Pool) Exists() bool { return p.State != Absent && p.State != Terminated }

// resolve reuses the last result if it can, since a pass runs at every change of a pod.
func (p *Pool) resolve(last Pool, now time.Time) {
	p.document = p.Overrides.Document(now)
	if last.source == p.source && last.State != Unreadable && bytes.Equal(last.document, p.document) {
		p.State, p.Config, p.Problems = last.State, last.Config, last.Problems
		return
	}
	p.State = Active
	if p.Config, p.Problems = p.source.Resolve(p.Name, p.document); len(p.Problems) == 0 {
		return
	}
	for _, fallback := range []json.RawMessage{p.Overrides.Safeguards().Document(now), nil} {
		if resolved, problems := p.source.Resolve(p.Name, fallback); len(problems) == 0 {
			p.Config = resolved
			return
		}
	}
	p.State = Invalid
	p.Config, _ = safeguardsAlone(p.Overrides, now)
}

// safeguardsAlone reads the safeguards of a pool that has no usable definition, with the file's own parser.
func safeguardsAlone(overrides store.Overrides, now time.Time) (config.Pool, config.Problems) {
	anySize := store.Override{Path: []string{"hardwareProfile", "cpu"}, Value: json.RawMessage("1")}
	return new(config.File).Resolve("pool", append(overrides.Safeguards(), anySize).Document(now))
}

// OnlySafeguards reports whether every one of the overrides is a valid safeguard.
func OnlySafeguards(overrides store.Overrides, now time.Time) bool {
	_, problems := safeguardsAlone(overrides, now)
	return len(overrides.Safeguards()) == len(overrides) && len(problems) == 0
}
