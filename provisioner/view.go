package provisioner

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A view is one pool as the caches show it at one instant. Apply and Status both work from it, so they agree.
type view struct {
	spec    Spec
	now     time.Time
	scope   *scope
	history *history
	node    func(name string) *node

	// Each of these is nil if it is missing or not wanted, and may be a stranger.
	deployment, daemonSet, template, buffer *object
	bufferAPI                               *bufferAPI

	// The pods are in order of node and name, and leave out those being deleted.
	placeholders, cachePods []*pod
	// imageContainers are the containers that a pod needs to hold the pool's images.
	imageContainers []string
	// holders has, by node, the cache pod that holds them.
	holders map[string]*pod
	// emptySince is zero unless the DaemonSet has neither nodes nor pods.
	emptySince time.Time

	// recheckAt is the earliest instant that anyone has asked about and that has not come.
	recheckAt time.Time
}

func (r *Reconciler) view(s *scope, spec Spec, now time.Time, h *history) *view {
	v := &view{spec: spec, now: now, scope: s, history: h, node: r.node, bufferAPI: s.buffers.Load(), holders: map[string]*pod{}}
	if spec.usesDeployment() {
		v.deployment = s.deployments.find(spec.Name, spec.Namespace)
	}
	if spec.usesDaemonSet() {
		v.daemonSet = s.daemonSets.find(spec.Name, spec.Namespace)
	}
	if spec.usesBuffer() {
		v.template = v.bufferAPI.templates.find(spec.Name, spec.Namespace)
		v.buffer = v.bufferAPI.buffers.find(spec.Name, spec.Namespace)
	}
	v.addPods(s.pods.list(spec.Name))
	v.emptySince = h.emptyFrom(v.daemonSet.writable() && v.daemonSet.nodes == 0 && len(v.cachePods) == 0, now)
	return v
}

func (v *view) addPods(pods []*pod) {
	for _, image := range v.spec.Cache.Images {
		v.imageContainers = append(v.imageContainers, imageContainerName(image))
	}
	slices.SortFunc(pods, func(a, b *pod) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.Name, b.Name)) })
	for _, p := range pods {
		switch {
		case p.Namespace != v.spec.Namespace || p.DeletionTimestamp != nil:
		case p.role == RolePlaceholder && v.spec.usesDeployment() && !v.deployment.isStranger():
			v.placeholders = append(v.placeholders, p)
		case p.role == RoleImageCache && v.spec.usesDaemonSet() && !v.daemonSet.isStranger():
			v.cachePods = append(v.cachePods, p)
			if v.holds(p) {
				v.holders[p.node] = p
			}
		}
	}
}

func (v *view) holds(p *pod) bool { return p.holds(v.imageContainers) }

func (v *view) nodeHoldsImages(node string) bool {
	return v.holders[node] != nil || !v.spec.usesDaemonSet() && !v.spec.cachesOnPlaceholders()
}

func (v *view) warm(placeholder *pod) bool {
	return placeholder.phase == corev1.PodRunning && v.node(placeholder.node).isUsable() &&
		(v.nodeHoldsImages(placeholder.node) || v.holds(placeholder))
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

// writable is false for a missing object, a stranger, and an object that is being deleted.
func (o *object) writable() bool { return o != nil && o.owned && o.DeletionTimestamp == nil }

func (o *object) isStranger() bool { return o != nil && !o.owned }
