package provisioner

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

// Slots is one node, counted in a pool's placeholders.
type Slots struct {
	Allocatable corev1.ResourceList
	// Capacity is how many would fit if the node were empty.
	Capacity int
	// Placeholders is how many it holds. For a backend with no pods, it is how many would fit now.
	Placeholders int
	// Warm is set once the node holds the pool's images.
	Warm bool
}

// Slots gives, by name, the usable nodes that the pool's placeholders can run on. It reads only caches, and fails
// while they cannot be believed.
func (r *Reconciler) Slots(spec Spec, now time.Time) (map[string]Slots, error) {
	h, s := r.track(spec), r.scopeOf(spec.Namespace)
	if s == nil || spec.DisablePlaceholders || len(spec.Requests) == 0 {
		return nil, nil
	}
	err := watch.FirstProblem(s.problem(), r.nodes.Problem())
	if err == nil && spec.usesFreeRoom() {
		err = r.occupants.Problem()
	}
	if err != nil {
		return nil, err
	}
	v, size, held := r.view(s, spec, now, h), podAmounts(spec.Requests), map[string]int{}
	for _, placeholder := range v.placeholders {
		if placeholder.bound && !placeholder.finished() {
			held[placeholder.node]++
		}
	}
	slots := map[string]Slots{}
	for _, n := range r.matchingNodes(spec) {
		capacity := howManyFit(size, n, nil)
		if spec.OnePerNode {
			capacity = min(capacity, 1)
		}
		if spec.usesFreeRoom() {
			held[n.Name] = max(0, howManyFit(size, n, r.occupants.List(n.Name)))
		}
		if n.usable && capacity > 0 {
			slots[n.Name] = Slots{n.Status.Allocatable, capacity, min(capacity, held[n.Name]), v.cache.isOn(n.Name)}
		}
	}
	return slots, nil
}
