package provisioner

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// minimumTrip keeps a brief recovery from closing the automatic breaker.
	minimumTrip = time.Minute
	// One in refreshShare of a pool's nodes is refreshed at a time.
	refreshShare = 10
)

func (r *Reconciler) applyCache(ctx context.Context, v *view, want *appsv1.DaemonSet, breaker Breaker, trippedAt time.Time) (*object, error) {
	if !trippedAt.IsZero() {
		metav1.SetMetaDataAnnotation(&want.ObjectMeta, annotationTrippedAt, trippedAt.UTC().Format(time.RFC3339))
	}
	daemonSets := v.scope.daemonSets
	stored, err := daemonSets.converge(ctx, v.daemonSet, want)
	if wasOpen := v.daemonSet != nil && v.daemonSet.bornReady; stored != nil && stored.bornReady != wasOpen {
		if breaker.Open {
			r.record(daemonSets.reference(stored), corev1.EventTypeWarning, "CircuitBreakerOpened", breaker.explain())
		} else {
			r.record(daemonSets.reference(stored), corev1.EventTypeNormal, "CircuitBreakerClosed", "Only nodes that hold the images are marked ready")
		}
	}
	return stored, err
}

// applyCachePods replaces pods of an older template, and puts the ready labels right.
func (r *Reconciler) applyCachePods(ctx context.Context, v *view, live *object, want *appsv1.DaemonSet, breaker Breaker) error {
	wantHash := want.Spec.Template.Annotations[annotationSpecHash]
	r.requeueWaitingPods(ctx, v, live)
	// Until its controller has seen the new template, a deleted pod would come back as it was.
	replaceable := live.templateSeen && live.specHash == wantHash
	var stale []*pod
	for _, p := range v.cachePods {
		if replaceable && p.specHash != wantHash || p.labelledReady != (breaker.Open || v.holds(p)) {
			stale = append(stale, p)
		}
	}
	err := eachPod(stale, func(p *pod) error {
		if replaceable && p.specHash != wantHash {
			return v.scope.pods.remove(ctx, p)
		}
		return v.scope.pods.setMetadata(ctx, p, "labels", LabelImagesReady, readyLabel(!p.labelledReady))
	})
	if len(stale) > 0 {
		r.requeueWaitingPods(ctx, r.view(v.scope, v.spec, v.now, v.history), live)
	}
	return err
}

func (b Breaker) explain() string {
	const effect = ": every node is marked ready, whether or not it holds the images"
	if b.Automatic {
		return "Degraded cache pods opened the circuit breaker" + effect
	}
	return "The circuit breaker was opened by hand" + effect
}

// breaker also returns when the automatic breaker opened, or zero if that one is closed.
func (v *view) breaker() (Breaker, time.Time) {
	trippedAt := v.trippedAt()
	byHand, tripped := v.spec.Cache.BreakerOpen, !trippedAt.IsZero()
	return Breaker{Open: byHand || tripped, Automatic: tripped && !byHand}, trippedAt
}

func (v *view) trippedAt() time.Time {
	percent := v.spec.Cache.AutoBreakerPercent
	if percent <= 0 || !v.daemonSet.writable() {
		return time.Time{}
	}
	// Pods that are being replaced still count.
	total := max(len(v.cachePods), v.daemonSet.nodes)
	trippedAt, err := time.Parse(time.RFC3339, v.daemonSet.state.trippedAt)
	if err != nil {
		if _, degraded := v.lacking(); len(degraded) > 0 && len(degraded)*100 >= percent*total {
			return v.now.Truncate(time.Second)
		}
		return time.Time{}
	}
	// Recovery takes pods that hold the images. Young ones, which are merely not degraded yet, prove nothing.
	recovered := (total-len(v.holders))*200 < percent*total
	// With no nodes the evidence is gone. The wait tells that from the gap in which a node is replaced.
	if !v.emptySince.IsZero() {
		recovered = v.reached(v.emptySince.Add(v.spec.Cache.degradedAfter()))
	}
	if recovered && v.reached(trippedAt.Add(min(minimumTrip, v.spec.Cache.degradedAfter()))) {
		return time.Time{}
	}
	return trippedAt
}

// lacking gives the cache pods that do not hold the images.
func (v *view) lacking() (pending, degraded []*pod) {
	for _, p := range v.cachePods {
		switch {
		case v.holds(p):
		case !v.hasContainers(p) || !v.reached(v.overdueAt(p)):
			pending = append(pending, p)
		default:
			degraded = append(degraded, p)
		}
	}
	return pending, degraded
}

// hasContainers is false for a pod from an earlier list of images, whose age says nothing about the new ones.
func (v *view) hasContainers(p *pod) bool {
	for _, name := range v.imageContainers {
		if !slices.ContainsFunc(p.containers, func(c container) bool { return c.name == name }) {
			return false
		}
	}
	return true
}

// dueForRefresh gives the pods to delete now, so that their successors pull moved tags.
// Only a few are away at once, so that hard-affinity pods have somewhere to go and a registry's outage spreads slowly.
func (v *view) dueForRefresh() []*pod {
	interval := v.spec.Cache.RefreshInterval
	if interval <= 0 || !slices.ContainsFunc(v.spec.Cache.Images, canMove) {
		return nil
	}
	var pods []*pod
	var expected int
	switch {
	case v.daemonSet.writable():
		pods, expected = v.cachePods, v.daemonSet.nodes
	case v.deployment.writable() && v.spec.cachesOnPlaceholders() && !v.spec.usesDaemonSet():
		pods, expected = v.placeholders, v.deployment.state.replicas
	}
	away := max(expected-len(pods), 0)
	var due []*pod
	for _, p := range pods {
		switch {
		case p.node == "" || p.finished():
		case !v.holds(p) && (!v.hasContainers(p) || !v.reached(v.overdueAt(p))):
			away++
		case v.node(p.node).isUsable() && v.holds(p) && v.reached(p.CreationTimestamp.Add(interval)):
			due = append(due, p)
		}
	}
	slices.SortStableFunc(due, func(a, b *pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	room := max(expected/refreshShare, 1) - away
	return due[:min(len(due), max(room, 0))]
}

// emptyFrom gives the start of the present spell with no nodes, or zero.
func (h *history) emptyFrom(empty bool, now time.Time) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !empty {
		h.emptySince = time.Time{}
	} else if h.emptySince.IsZero() {
		h.emptySince = now
	}
	return h.emptySince
}
