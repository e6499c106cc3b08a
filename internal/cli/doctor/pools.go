package doctor

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/store"
)

// Installation says where a daemon's pools are defined.
type Installation struct {
	Client              kubernetes.Interface
	Instance, Namespace string
	Dynamic             dynamic.Interface
	File                *config.File
}

// Pools returns the pools as the daemon would run them, overrides included, and findings for those that it would not.
// Only, if not empty, names the one pool to return.
func (i Installation) Pools(ctx context.Context, only string, now time.Time) (pools []config.Pool, findings []Finding) {
	records, err := store.Load(ctx, i.Client, i.Namespace, i.Instance)
	general := &report{}
	general.unreadable("definition", err)
	sources := definition.Sources(i.File, i.warmPools(ctx, general))
	findings = general.findings

	var names []string
	for _, source := range sources {
		names = append(names, source.Names()...)
	}
	seen := map[string]bool{}
	for _, name := range append(names, slices.Sorted(slices.Values(records.Pools()))...) {
		if seen[name] || only != "" && name != only {
			continue
		}
		seen[name] = true
		stored, r := records.Get(name), &report{pool: name}
		pool := definition.Of(definition.Facts{Name: name, Sources: sources, Stored: stored}, now)
		if !checkWarmPool(r, pool, i.File) {
			pool.State = definition.Absent
		}
		switch pool.State {
		case definition.Active:
			pools = append(pools, pool.Config)
			if len(pool.Problems) > 0 {
				r.add(Warning, "definition", "its overrides are ignored: "+pool.Problems.Error(), "run forewarm reset "+name)
			}
		case definition.Invalid:
			r.add(Error, "definition", "its count cannot rise: "+pool.Problems.Error(), "correct the pool where it is defined")
		case definition.Unreadable:
			r.add(Error, "definition", "its count is frozen: "+stored.Err.Error(), "repair or delete ConfigMap "+i.Namespace+"/"+records.Name(name))
		}
		findings = append(findings, r.findings...)
	}
	return pools, findings
}
