package provisioner

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/forewarm/forewarm/internal/condition"
)

// Backend names the kind of object that holds a pool's capacity. An empty Backend means BackendDeployment.
type Backend string

// registry has every backend, the default first.
var registry = []registration{
	{BackendDeployment, Traits{RunsPods: true}, deploymentBackend{}},
	{BackendCapacityBuffer, Traits{Check: "capacity-buffer", grants: bufferGrants}, bufferBackend{}},
	{BackendNodePool, Traits{WholeNodes: true, Check: "static-node-pool", grants: nodePoolGrants}, nodePoolBackend{}},
	{backendPerNode, Traits{RunsPods: true, OnEveryNode: true}, perNodeBackend{}},
}

type registration struct {
	name    Backend
	traits  Traits
	backend backend
}

// Traits say what a backend is. Other packages go by these, and not by its name.
type Traits struct {
	// RunsPods is set if it holds capacity with placeholder pods, and not as free room on nodes.
	RunsPods bool
	// WholeNodes is set if it counts nodes. It then needs no shape, and a floor counts its BusyNodes in place of real pods.
	WholeNodes bool
	// OnEveryNode is set if it holds a slice of the nodes that exist, for which no autoscaler launches one.
	OnEveryNode bool
	// Check is doctor's name for a finding that the cluster cannot serve the backend.
	Check string

	grants func(Spec) []Grant
}

// Traits takes an unknown backend for the default.
func (b Backend) Traits() Traits { return b.registration().traits }

// NeedsShape reports whether the pool's placeholders must have a size.
func (s Spec) NeedsShape() bool { return !s.DisablePlaceholders && !s.Backend.Traits().WholeNodes }

// BackendNames lists the backends, the default first.
func BackendNames() (names []string) {
	for _, entry := range registry {
		names = append(names, string(entry.name))
	}
	return names
}

// registration takes an unknown backend for the default. Apply refuses one.
func (b Backend) registration() registration {
	return registry[max(slices.IndexFunc(registry, func(entry registration) bool { return entry.name == b }), 0)]
}

// backend is nil for a pool with no placeholders.
func (s Spec) backend() backend {
	if s.DisablePlaceholders {
		return nil
	}
	return s.Backend.registration().backend
}

// A backend holds a pool's count in the cluster. It has no state: its watches are the scope's, or the Reconciler's.
//
// The two apply methods write only what differs, and their errors mean "try again". What no retry can cure is left to observe,
// as a condition.
type backend interface {
	// render adds the objects that hold count placeholders. They share no memory with spec.
	render(into *Objects, owner Owner, spec Spec, count int)
	// objects names the objects that a pool has, the one with the count first.
	objects(spec Spec) []objectID

	applyCount(ctx context.Context, v *view, target Target) error
	applyUpkeep(ctx context.Context, v *view, target Target) error
	// observe fills in Warm and the backend's own figures and conditions. It returns Warm by zone, and the new nodes that are warm.
	observe(v *view, status *Status) (map[string]int, []nodeTiming)
}

// An objectID tells apart the objects of one pool.
type objectID struct{ kind, namespace, name string }

// backendProblem takes the reason that a backend's objects cannot be watched.
func backendProblem(err error) condition.Problem {
	switch {
	case errors.Is(err, errNoCRD), errors.Is(err, errNoKarpenter):
		return condition.BackendNotInstalled.With(err.Error())
	case apierrors.IsForbidden(err):
		return condition.BackendForbidden.With(err.Error())
	}
	return condition.BackendUnavailable.With(err.Error())
}
