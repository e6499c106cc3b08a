package provisioner

import (
	"context"
	"slices"
)

// Backend names the kind of object that holds a pool's capacity. An empty Backend means BackendDeployment.
type Backend string

// registry has every backend, the default first.
var registry = []registration{
	{name: BackendDeployment, runsPods: true, create: func() backend { return deploymentBackend{} }},
	{name: BackendCapacityBuffer, create: func() backend { return &bufferBackend{} }},
	{name: BackendNodePool, create: func() backend { return &nodePoolBackend{} }},
	{name: BackendPerNode, runsPods: true, create: func() backend { return perNodeBackend{} }},
}

type registration struct {
	name     Backend
	runsPods bool
	create   func() backend
}

// BackendNames lists the backends, the default first.
func BackendNames() (names []string) {
	for _, entry := range registry {
		names = append(names, string(entry.name))
	}
	return names
}

// RunsPods reports whether the backend holds capacity with placeholder pods, and not as free room on nodes.
func (b Backend) RunsPods() bool { return registry[b.index()].runsPods }

// index takes an unknown backend for the default. Apply refuses one.
func (b Backend) index() int {
	return max(slices.IndexFunc(registry, func(entry registration) bool { return entry.name == b }), 0)
}

// A backend holds a pool's count in the cluster. Each Reconciler has one of each; render and objects also work on a new one.
//
// The two apply methods write only what differs, and their errors mean "try again". What no retry can cure is left to observe,
// as a condition.
type backend interface {
	// render adds the objects that hold count placeholders.
	render(into *Objects, owner Owner, spec Spec, count int)
	// objects names the objects that a pool has, the one with the count first.
	objects(spec Spec) []objectID

	// start begins any watches of the backend's own. It does not block.
	start(ctx context.Context, r *Reconciler)
	// collections gives what those watches see in a scope, in the order in which to delete it, or says why they see nothing.
	collections(s *scope) ([]*collection, error)

	applyCount(ctx context.Context, v *view, target Target) error
	applyUpkeep(ctx context.Context, v *view, target Target) error
	// observe fills in Warm and the backend's own figures and conditions. It returns Warm by zone, and the new nodes that are warm.
	observe(v *view, status *Status) (map[string]int, []nodeTiming)
}

// An objectID tells apart the objects of one pool.
type objectID struct{ kind, namespace, name string }
