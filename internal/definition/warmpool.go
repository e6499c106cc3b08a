package definition

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/boundary"
	"github.com/forewarm/forewarm/internal/store"
)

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

// warmPoolSource has the WarmPools in the teams' namespaces. It resolves nothing until it is narrowed to one,
// so that a change to one WarmPool leaves the others' results in use.
type warmPoolSource struct {
	file *config.File
	all  WarmPools
	one  *WarmPool
}

func (warmPoolSource) Origin() store.Origin { return store.OriginWarmPool }

func (s warmPoolSource) Names() []string { return s.all.Names() }

func (s warmPoolSource) Defines(string, store.Record, time.Time) bool {
	return s.one != nil && s.one.Admitted(s.file)
}

func (s warmPoolSource) Resolve(_ string, override json.RawMessage) (config.Pool, config.Problems) {
	spec, problems := s.one.InForce(s.file)
	if spec == nil {
		return config.Pool{}, problems
	}
	pool, problems := s.file.ResolveWarmPool(s.one.with(spec), override)
	pool.Spec.OwnedBy = &metav1.OwnerReference{APIVersion: config.WarmPoolAPIVersion, Kind: "WarmPool", Name: s.one.Name, UID: s.one.Identity.UID}
	return pool, problems
}

// narrowed is the source of a WarmPool's name. The error says why the WarmPool may exist although it was not found.
func narrowed(sources []Source, name string) (source warmPoolSource, unlisted error) {
	for _, candidate := range sources {
		if source, ok := candidate.(warmPoolSource); ok {
			source.one, unlisted = source.all.Get(name)
			return source, unlisted
		}
	}
	return source, errors.ErrUnsupported
}

// ofWarmPool is Of for a name that only a WarmPool can have.
func ofWarmPool(facts Facts, now time.Time) Pool {
	source, unlisted := narrowed(facts.Sources, facts.Name)
	// A record that an earlier WarmPool of the name left behind does not count.
	if source.one != nil && facts.Stored.WarmPool.UID != source.one.Identity.UID {
		facts.Stored.Record = store.Record{Origin: store.OriginFile}
	}
	facts.Sources = []Source{source}
	pool := of(facts, now)
	pool.Origin, pool.WarmPool = store.OriginWarmPool, source.one

	switch {
	case pool.source != nil && facts.Last.source == pool.source:
		pool.Spec, pool.SpecProblems = facts.Last.Spec, facts.Last.SpecProblems
	case pool.source != nil:
		pool.Spec, pool.SpecProblems = source.one.InForce(source.file)
	case pool.State != Removed || source.one != nil:
	case unlisted == nil || facts.Last.State == Terminated:
		pool.State = Terminated
	case source.file != nil && source.hasTeam(facts.Name):
		pool.State = Invalid
		pool.Problems = config.Problems{{Message: "WarmPools cannot be listed: " + unlisted.Error(), Fix: "install the CRD, and grant the daemon its rights"}}
	}
	return pool
}

func (s warmPoolSource) hasTeam(pool string) bool {
	w, _ := config.WarmPoolNamed(pool)
	_, owned := s.file.TeamOf(w.Namespace)
	return owned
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
