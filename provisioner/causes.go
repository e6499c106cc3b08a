package provisioner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
)

// explainShortage gives the first known cause, if the pool has fewer warm placeholders than it should.
// The refusal is why their controller could not create one, or "".
func (v *view) explainShortage(status *Status, refusal string) {
	if status.Warm >= status.DesiredPods {
		return
	}
	short := func(why condition.Problem) {
		status.raise(why.Condition, fmt.Sprintf("%d of %d placeholders are warm: %s", status.Warm, status.DesiredPods, why.Message))
	}
	existing := status.PodStates.Running + status.PodStates.Pending
	if refusal != "" && existing < status.DesiredPods {
		short(condition.Refused(refusal, true))
		return
	}
	for _, p := range v.placeholders { // those with no node come first
		switch {
		case p.Finished():
		case p.Unschedulable != nil:
			short(condition.ShortUnschedulable.With(p.Unschedulable.Message))
			status.Conditions[len(status.Conditions)-1].LastTransitionTime = v.waitingSince(p)
			return
		case p.Phase != corev1.PodRunning:
			if failures := v.failures(p, nil); len(failures) > 0 {
				short(condition.ShortNotStarting.With(failures[0].sentence()))
				return
			}
		case !v.node(p.Node).IsUsable():
			short(condition.ShortNodeUnavailable.With(fmt.Sprintf("node %s is not ready, is cordoned or is being removed", p.Node)))
			return
		}
	}
	for _, p := range v.placeholders {
		if n := v.node(p.Node); n != nil && p.Phase == corev1.PodRunning && !v.warm(p) {
			short(v.cache.whyNotOn(n))
			return
		}
	}
}

// waitingSince is the creation of the oldest placeholder that no node has room for. It takes any one of those.
// Every replica reads the same time, also after a restart.
func (v *view) waitingSince(oldest *cluster.Pod) metav1.Time {
	for _, p := range v.placeholders {
		if p.Unschedulable != nil && !p.Finished() && p.CreationTimestamp.Before(&oldest.CreationTimestamp) {
			oldest = p
		}
	}
	return oldest.CreationTimestamp
}

// failures says what keeps a pod from starting. For an overdue pod it always says something.
func (v *view) failures(p *cluster.Pod, events []*event) []CacheFailure {
	return v.startFailures(p, events, v.reached(v.overdueAt(p)))
}

func (v *view) startFailures(p *cluster.Pod, events []*event, overdue bool) []CacheFailure {
	var failures []CacheFailure
	for _, c := range p.Containers {
		if cause := v.containerFailure(c, events, overdue); cause != "" {
			failures = append(failures, CacheFailure{Node: p.Node, Image: c.Image, Cause: cause})
		}
	}
	if len(failures) > 0 {
		return failures
	}
	// A cache pod is often unschedulable or without a network for a new node's first moments.
	if !overdue {
		return nil
	}
	cause := fmt.Sprintf("pod %s has not started after %s", p.Name, v.spec.Cache.degradedAfter())
	if p.Unschedulable != nil {
		cause = "unschedulable: " + p.Unschedulable.Message
	} else if warning := latest(events, func(e *event) bool { return e.warning }); warning != nil {
		cause = warning.reason + ": " + warning.message
	}
	return []CacheFailure{{Node: p.Node, Cause: cause}}
}

func (v *view) containerFailure(c cluster.Container, events []*event, overdue bool) string {
	if c.Pulled && strings.HasPrefix(c.Name, imageContainerPrefix) {
		return ""
	}
	// While one pull hangs the kubelet updates no status, and an older one leaves the cause out of a back-off.
	failed := latest(events, func(e *event) bool { return e.container == c.Name && strings.HasPrefix(e.message, "Failed to pull") })
	last := latest(events, func(e *event) bool { return e.container == c.Name })
	switch {
	case c.Pulled || last != nil && last.reason == "Pulled":
		if !strings.Contains(c.Problem, "ImagePull") {
			return c.Problem
		}
	case c.Problem != "" && (failed == nil || strings.Contains(c.Problem, "ErrImagePull")):
		return c.Problem
	case failed != nil:
		return failed.message
	case overdue && last != nil && last.reason == "Pulling":
		return fmt.Sprintf("still pulling after %s", v.spec.Cache.degradedAfter())
	}
	return ""
}

// newQuotaCache watches a scope's ResourceQuotas. They only add a condition, so a daemon that may not read them works all the same.
func (r *Reconciler) newQuotaCache(s *scope) *watch.Cache[*corev1.ResourceQuota] {
	return watch.New(watch.Options[*corev1.ResourceQuota, *corev1.ResourceQuota]{
		Resource: "ResourceQuotas", Source: watch.From(r.options.Client.CoreV1().ResourceQuotas(s.namespace), r.options.Client),
		Example: &corev1.ResourceQuota{}, Group: (*corev1.ResourceQuota).GetNamespace,
		Trim: func(live *corev1.ResourceQuota) *corev1.ResourceQuota {
			return &corev1.ResourceQuota{ObjectMeta: cluster.Identity(live), Spec: live.Spec, Status: live.Status}
		},
		Changed: func(before, after *corev1.ResourceQuota) {
			namespace := cmp.Or(after, before).Namespace
			r.wake(r.poolsWhere(func(h *history) bool { return h.namespace == namespace })...)
		},
	})
}

// reportQuota warns when placeholders hold the last of a quota. The API server then refuses a real pod before it can preempt one.
func (v *view) reportQuota(status *Status) {
	if !slices.ContainsFunc(v.placeholders, func(p *cluster.Pod) bool { return !p.Finished() }) {
		return
	}
	all := v.scope.quotas.List(v.spec.Namespace)
	slices.SortFunc(all, func(a, b *corev1.ResourceQuota) int { return cmp.Compare(a.Name, b.Name) })
	for _, q := range all {
		if room, lacking := fit.QuotaRoom(q.Status, v.spec.Requests); room == 0 && fit.QuotaShared(q.Spec, v.spec.podClass()) {
			status.raise(condition.QuotaFull, fmt.Sprintf(
				"ResourceQuota %s/%s has no %s left for another pod of the pool's size, and placeholders hold part of it. A real pod in that namespace is refused before it can preempt one",
				q.Namespace, q.Name, lacking))
			return
		}
	}
}
