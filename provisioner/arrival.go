package provisioner

import (
	"slices"
	"time"
)

// Arrival says when a node could first take pods, and when it first held the pool's images, for a pod that started on it
// at the given time. Images that are still being pulled count as arriving just after it. What is not known is zero.
func (r *Reconciler) Arrival(spec Spec, name string, started time.Time) (ready, images time.Time) {
	if n := r.nodes.Get(name); n != nil {
		// A later transition is that of a node which was away for a while.
		if ready = n.CreationTimestamp.Time; n.readyAt.After(ready) && !n.readyAt.After(started) {
			ready = n.readyAt
		}
	}
	s := r.scopeOf(spec.Namespace)
	if s == nil {
		return ready, images
	}
	for _, p := range s.pods.Indexed(nodeIndex, name) {
		// A cache pod that is stuck, or that replaced another, says nothing of what this pod waited for.
		if age := started.Sub(p.CreationTimestamp.Time); p.pool != spec.Name || p.role == RolePlaceholder || age < 0 || age > spec.allowedFor(p.role) {
			continue
		}
		done := p.startedAt()
		if slices.ContainsFunc(p.containers, func(c container) bool { return !c.pulled }) {
			done = started.Add(time.Second)
		} else if p.role == RoleWarmup {
			done = p.progress.Since
		}
		if done.After(images) {
			images = done
		}
	}
	return ready, images
}
