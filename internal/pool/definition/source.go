package definition

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pool/boundary"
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

// WarmPool is one generation of a WarmPool in the cluster. It never changes.
type WarmPool struct {
	config.WarmPool
	Identity   store.WarmPoolIdentity
	Generation int64
	// LastGood is an earlier spec, which stays in force while Spec is invalid. It is nil if there was none.
	LastGood json.RawMessage
	// Surplus is set if its namespace has too many older ones.
	Surplus bool
}

// WarmPools is what is known of the cluster's WarmPools.
type WarmPools interface {
	// Get returns nil for a pool that has no WarmPool. With that comes an error, unless the absence is certain.
	Get(pool string) (*WarmPool, error)
	Names() []string
}

// InForce gives the spec to run, which is nil if none is usable, and the problems of the latest.
func (w *WarmPool) InForce(file *config.File) (json.RawMessage, config.Problems) {
	if w.Surplus {
		return nil, config.Problems{{
			Message: fmt.Sprintf("namespace %s has %d older WarmPools, which is the most", w.Namespace, boundary.MaxPerNamespace), Fix: "delete one",
		}}
	}
	_, problems := file.ResolveWarmPool(w.WarmPool, nil)
	if len(problems) == 0 {
		return w.Spec, nil
	}
	if w.LastGood != nil {
		if _, worse := file.ResolveWarmPool(w.with(w.LastGood), nil); len(worse) == 0 {
			return w.LastGood, problems
		}
	}
	return nil, problems
}

func (w *WarmPool) with(spec json.RawMessage) config.WarmPool {
	return config.WarmPool{Namespace: w.Namespace, Name: w.Name, Spec: spec}
}

// Admitted reports whether the WarmPool counts as a pool, valid or not. The others get only a status.
func (w *WarmPool) Admitted(file *config.File) bool {
	_, owned := file.TeamOf(w.Namespace)
	return owned && !w.Surplus && config.ValidPoolName(w.PoolName())
}

// warmPoolSource takes every name that has a WarmPool's form. It defines those in the teams' namespaces.
type warmPoolSource struct {
	file *config.File
	all  WarmPools
}

func (s warmPoolSource) Names() []string {
	if s.all == nil {
		return nil
	}
	return s.all.Names()
}

func (s warmPoolSource) find(pool string, _ store.Record, _ time.Time) (entry, bool) {
	found := entry{origin: store.OriginWarmPool}
	named, ok := config.WarmPoolNamed(pool)
	if !ok || s.all == nil {
		return found, ok
	}
	w, err := s.all.Get(pool)
	_, hasTeam := s.file.TeamOf(named.Namespace)
	switch found.warmPool = w; {
	case w != nil && w.Admitted(s.file):
		found.resolver = warmPoolResolver{s.file, w}
	case w == nil && err == nil:
		found.deleted = true
	case w == nil && hasTeam:
		found.unknown = config.Problems{{Message: "WarmPools cannot be listed: " + err.Error(), Fix: "install the CRD, and grant the daemon its rights"}}
	}
	return found, true
}

type warmPoolResolver struct {
	file *config.File
	pool *WarmPool
}

func (w warmPoolResolver) resolve(_ string, override json.RawMessage) (r Resolved) {
	if r.Spec, r.SpecProblems = w.pool.InForce(w.file); r.Spec == nil {
		r.Problems = r.SpecProblems
		return r
	}
	r.Config, r.Problems = w.file.ResolveWarmPool(w.pool.with(r.Spec), override)
	r.Config.Spec.OwnedBy = &metav1.OwnerReference{APIVersion: config.WarmPoolAPIVersion, Kind: "WarmPool", Name: w.pool.Name, UID: w.pool.Identity.UID}
	return r
}

// IdentityOf is that of a pool's WarmPool. It is zero if there is none.
func IdentityOf(all WarmPools, pool string) store.WarmPoolIdentity {
	var found Pool
	if all != nil {
		found.WarmPool, _ = all.Get(pool) // an unknown WarmPool has no identity either
	}
	return found.Identity()
}

// Identity is that of the pool's WarmPool. It is zero for any other pool.
func (p Pool) Identity() store.WarmPoolIdentity {
	if p.WarmPool == nil {
		return store.WarmPoolIdentity{}
	}
	return p.WarmPool.Identity
}
