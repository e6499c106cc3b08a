package provisioner

import (
	"slices"
	"time"

	"github.com/forewarm/forewarm/internal/cluster"
)

// Arrival says when a node could first take pods, and when it first held the pool's images, for a pod that started on it
// at the given time. Images that are still being pulled count as arriving just after it. What is not known is zero.
func (r *Reconciler) Arrival(spec Spec, name string, started time.Time) (ready, images time.Time) {
	if n := r.cluster.Nodes.Get(name); n != nil {
		// A later transition is that of a node which was away for a while.
		if ready = n.CreationTimestamp.Time; n.ReadyAt.After(ready) && !n.ReadyAt.After(started) {
			ready = n.ReadyAt
		}
	}
	for _, p := range r.cluster.Pods.At(name) {
		// A cache pod that is stuck, or that replaced another, says nothing of what this pod waited for.
		if age := started.Sub(p.CreationTimestamp.Time); p.PoolName() != spec.Name || p.Namespace != spec.Namespace || roleOf(p) == RolePlaceholder || age < 0 || age > spec.allowedFor(roleOf(p)) {
			continue
		}
		done := startedAt(p)
		if slices.ContainsFunc(p.Containers, func(c cluster.Container) bool { return !c.Pulled }) {
			done = started.Add(time.Second)
		} else if roleOf(p) == RoleWarmup {
			done = p.Progress.Since
		}
		if done.After(images) {
			images = done
		}
	}
	return ready, images
}
