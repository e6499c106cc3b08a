package doctor

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/workload"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// outlook is long enough to hold a monthly window.
const outlook = 35 * 24 * time.Hour

func (e *exam) checkQuotas(ctx context.Context) {
	// A buffer has no pods to count against a quota.
	if e.objects.Deployment == nil {
		return
	}
	namespace, template := e.pool.Spec.Namespace, e.placeholder()
	list, err := e.Client.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if e.unreadable("quota", err) {
		return
	}
	quotas := slices.DeleteFunc(list.Items, func(quota corev1.ResourceQuota) bool { return !covers(quota.Spec, template.Spec.PriorityClassName) })
	if len(quotas) == 0 {
		return
	}
	pods, err := e.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: labels.FormatLabels(e.objects.Deployment.Spec.Selector.MatchLabels), FieldSelector: "status.phase!=Failed,status.phase!=Succeeded",
	})
	if e.unreadable("quota", err) {
		return
	}
	scheduled, most := e.peaks()
	for _, quota := range quotas {
		room, scarcest := placeholdersWithin(quota, pods.Items, e.pool.Spec.Requests)
		has := fmt.Sprintf("ResourceQuota %s/%s has %s for %d of the pool's placeholders", namespace, quota.Name, scarcest, room)
		switch {
		case scarcest == "":
		case room < max(scheduled, min(most, 1)):
			e.foresee("quota", fmt.Sprintf("%s, and it needs %d", has, max(scheduled, 1)), provisioner.ConditionShort, "Quota")
		case room < most && (e.pool.Forecast != nil || len(e.pool.Triggers) > 0 || e.pool.Percentage > 0):
			e.add(Warning, "quota", fmt.Sprintf("%s, and it may ask for %d", has, most), fmt.Sprintf("raise the quota, or set maxNodeCount: %d", room))
		case slices.Contains(podNamespaces(e.pool), namespace) && len(quota.Spec.Scopes) == 0 && quota.Spec.ScopeSelector == nil:
			e.add(Warning, "quota", fmt.Sprintf("placeholders use up ResourceQuota %s/%s, which the real pods need too; a pod over quota is refused before it can preempt", namespace, quota.Name),
				"give the pool a namespace of its own, or scope the quota by priority class")
		}
	}
}

// peaks gives the most that the schedule asks for, and the most that the caps allow now.
func (e *exam) peaks() (scheduled, most int) {
	for _, step := range scheduler.Plan(e.pool.Policy, scheduler.Interval{Start: e.now, End: e.now.Add(outlook)}, e.calendars) {
		scheduled = max(scheduled, step.Count)
	}
	decision, _ := scheduler.Decide(e.pool.Policy, e.now, scheduler.Inputs{Calendars: e.calendars}, scheduler.Memory{})
	return scheduled, decision.MaxCount
}

// covers says whether a quota's scopes take in a placeholder.
func covers(quota corev1.ResourceQuotaSpec, class string) bool {
	var requirements []corev1.ScopedResourceSelectorRequirement
	for _, scope := range quota.Scopes {
		requirements = append(requirements, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	if quota.ScopeSelector != nil {
		requirements = append(requirements, quota.ScopeSelector.MatchExpressions...)
	}
	return !slices.ContainsFunc(requirements, func(r corev1.ScopedResourceSelectorRequirement) bool {
		switch {
		case r.ScopeName != corev1.ResourceQuotaScopePriorityClass:
			return r.ScopeName != corev1.ResourceQuotaScopeNotTerminating && r.ScopeName != corev1.ResourceQuotaScopeNotBestEffort
		case r.Operator == corev1.ScopeSelectorOpIn || r.Operator == corev1.ScopeSelectorOpNotIn:
			return slices.Contains(r.Values, class) == (r.Operator == corev1.ScopeSelectorOpNotIn)
		}
		return r.Operator == corev1.ScopeSelectorOpDoesNotExist
	})
}

// placeholdersWithin counts the pool's present placeholders as room. The resource is empty if the quota limits none of theirs.
func placeholdersWithin(quota corev1.ResourceQuota, present []corev1.Pod, requests corev1.ResourceList) (room int, scarcest corev1.ResourceName) {
	others := quota.Status.Used.DeepCopy()
	for _, pod := range present {
		for name, amount := range charged(workload.Requests(pod.Spec)) {
			if used, counted := others[name]; counted {
				used.Sub(amount)
				others[name] = used
			}
		}
	}
	room = math.MaxInt
	each := charged(requests)
	for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
		amount, isCharged := each[name]
		if !isCharged {
			continue
		}
		left := quota.Spec.Hard[name].DeepCopy()
		if used := others[name]; used.Sign() > 0 {
			left.Sub(used)
		}
		// The small term keeps an exact fit from being lost to the rounding of floats.
		if fit := int(min(max(0, left.AsApproximateFloat64()/amount.AsApproximateFloat64()+1e-9), math.MaxInt32)); fit < room {
			room, scarcest = fit, name
		}
	}
	return room, scarcest
}

// charged is what one placeholder, whose limits equal its requests, takes from a quota.
func charged(requests corev1.ResourceList) corev1.ResourceList {
	one := resource.MustParse("1")
	usage := corev1.ResourceList{corev1.ResourcePods: one, "count/pods": one}
	for name, amount := range requests {
		usage[name], usage["requests."+name], usage["limits."+name] = amount, amount, amount
	}
	return usage
}
