package provisioner

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A view is one pool as the caches show it at one instant. Apply and Status both work from it, so they agree.
type view struct {
	r       *Reconciler
	spec    Spec
	now     time.Time
	scope   *scope
	history *history
	node    func(name string) *node // nil for a node that is not in the cluster

	// backend is nil for a pool with no placeholders.
	backend backend
	// main is the backend's object that holds the count. It is nil if it is missing, and may be foreign.
	main *object
	// The placeholders are in order of node and name, and leave out those being deleted.
	placeholders []*pod
	cache        *imageCache
	steps        *warmupSteps

	// recheckAt is the earliest instant that anyone has asked about and that has not come.
	recheckAt time.Time
}

func (r *Reconciler) view(s *scope, spec Spec, now time.Time, h *history) *view {
	v := &view{r: r, spec: spec, now: now, scope: s, history: h, node: r.nodes.Get}
	if !spec.DisablePlaceholders {
		v.backend = r.backends[spec.Backend.index()]
		v.main = v.find(v.backend.objects(spec)[0])
	}
	pods := s.pods.List(spec.Name)
	slices.SortFunc(pods, func(a, b *pod) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.Name, b.Name)) })
	withRole := func(role string, wanted bool) []*pod {
		return slices.DeleteFunc(slices.Clone(pods), func(p *pod) bool {
			return !wanted || p.role != role || p.Namespace != spec.Namespace || p.DeletionTimestamp != nil
		})
	}
	var daemonSet, warmupSet *object
	if spec.warmsUp() {
		warmupSet = v.find(spec.warmupID())
	}
	if spec.usesDaemonSet() {
		daemonSet = v.find(spec.cacheID())
	}
	v.placeholders = withRole(RolePlaceholder, spec.runsPlaceholders() && !v.main.isForeign())
	v.steps = newWarmupSteps(v, warmupSet, withRole(RoleWarmup, spec.warmsUp() && !warmupSet.isForeign()))
	v.cache = newImageCache(v, daemonSet, withRole(RoleImageCache, spec.usesDaemonSet() && !daemonSet.isForeign()))
	return v
}

func (v *view) find(id objectID) *object { return v.scope.find(v.spec.Name, id) }

func (v *view) warm(placeholder *pod) bool {
	return placeholder.phase == corev1.PodRunning && v.node(placeholder.node).isUsable() &&
		(v.cache.isOn(placeholder.node) || v.cache.isReady(placeholder))
}

// reached reports whether an instant has come. If not, the pool is looked at again then.
func (v *view) reached(instant time.Time) bool {
	if !instant.After(v.now) {
		return true
	}
	if v.recheckAt.IsZero() || instant.Before(v.recheckAt) {
		v.recheckAt = instant
	}
	return false
}

// overdueAt is when a pod should have started.
func (v *view) overdueAt(p *pod) time.Time {
	return p.CreationTimestamp.Add(v.spec.Cache.degradedAfter())
}
