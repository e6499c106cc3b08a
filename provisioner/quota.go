package provisioner

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
)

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
