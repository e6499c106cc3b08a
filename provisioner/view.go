package provisioner

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/internal/cluster"
)

// A view is one pool as the caches show it at one instant. Apply and Status both work from it, so they agree.
type view struct {
	clock
	r       *Reconciler
	spec    Spec
	scope   *scope
	history *history
	node    func(name string) *cluster.Node // nil for a node that is not in the cluster

	// backend is nil for a pool with no placeholders.
	backend backend
	// main is the backend's object that holds the count. It is nil if it is missing, and may be foreign.
	main *object
	// The placeholders are in order of node and name, and leave out those being deleted.
	placeholders []*cluster.Pod
	cache        *imageCache
	steps        *warmupSteps
}

func (r *Reconciler) view(s *scope, spec Spec, now time.Time, h *history) *view {
	v := &view{clock: clock{now: now}, r: r, spec: spec, scope: s, history: h, node: r.cluster.Nodes.Get}
	if !spec.DisablePlaceholders {
		v.backend = r.backends[spec.Backend.index()]
		v.main = v.find(v.backend.objects(spec)[0])
	}
	pods := s.pods.In(s.namespace).List(spec.Name)
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Name, b.Name)) })
	withRole := func(role string, wanted bool) []*cluster.Pod {
		return slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool {
			return !wanted || roleOf(p) != role || p.Namespace != spec.Namespace || p.DeletionTimestamp != nil
		})
	}
	var daemonSet, warmupSet *object
	if spec.warmsUp() {
		warmupSet = v.find(spec.warmupID())
	}
	if spec.UsesDaemonSet() {
		daemonSet = v.find(spec.cacheID())
	}
	v.placeholders = withRole(RolePlaceholder, spec.runsPlaceholders() && !v.main.isForeign())
	v.steps = newWarmupSteps(v, warmupSet, withRole(RoleWarmup, spec.warmsUp() && !warmupSet.isForeign()))
	v.cache = newImageCache(v, daemonSet, withRole(RoleImageCache, spec.UsesDaemonSet() && !daemonSet.isForeign()))
	return v
}

func (v *view) find(id objectID) *object { return v.scope.find(v.spec.Name, id) }

func (v *view) warm(placeholder *cluster.Pod) bool {
	return placeholder.Phase == corev1.PodRunning && v.node(placeholder.Node).IsUsable() &&
		(v.cache.isOn(placeholder.Node) || v.cache.isReady(placeholder))
}

// overdueAt is when a pod should have started.
func (v *view) overdueAt(p *cluster.Pod) time.Time {
	return p.CreationTimestamp.Add(v.spec.Cache.degradedAfter())
}
