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
