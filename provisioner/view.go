package provisioner

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A view is one pool as the caches show it at one instant. Apply and Status both work from it, so they agree.
type view struct {
	clock
	r       *Reconciler
	spec    Spec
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
}

func (r *Reconciler) view(s *scope, spec Spec, now time.Time, h *history) *view {
	v := &view{clock: clock{now: now}, r: r, spec: spec, scope: s, history: h, node: r.nodes.Get}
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

// overdueAt is when a pod should have started.
func (v *view) overdueAt(p *pod) time.Time {
	return p.CreationTimestamp.Add(v.spec.Cache.degradedAfter())
}
