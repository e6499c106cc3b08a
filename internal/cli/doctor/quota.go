package doctor

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/provisioner"
)

func (pc *poolCheck) checkQuotas(ctx context.Context) {
	// A buffer has no pods to count against a quota.
	if pc.objects.Deployment == nil {
		return
	}
	namespace, template := pc.pool.Spec.Namespace, pc.placeholder()
	list, err := pc.Client.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if pc.unreadable("quota", err) {
		return
	}
	covering := slices.DeleteFunc(list.Items, func(quota corev1.ResourceQuota) bool {
		return !fit.QuotaCovers(quota.Spec, template.Spec.PriorityClassName)
	})
	if len(covering) == 0 {
		return
	}
	pods, err := pc.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: labels.FormatLabels(pc.objects.Deployment.Spec.Selector.MatchLabels), FieldSelector: "status.phase!=Failed,status.phase!=Succeeded",
	})
	if pc.unreadable("quota", err) {
		return
	}
	scheduled, most := pc.peaks()
	for _, quota := range covering {
		room, scarcest := placeholdersWithin(quota, pods.Items, pc.pool.Spec.Requests)
		has := fmt.Sprintf("ResourceQuota %s/%s has %s for %d of the pool's placeholders", namespace, quota.Name, scarcest, room)
		switch {
		case scarcest == "":
		case room < max(scheduled, min(most, 1)):
			pc.addProblem("quota", condition.ShortQuota.With(fmt.Sprintf("%s, and it needs %d", has, max(scheduled, 1))))
		case room < most && pc.followsDemand():
			pc.add(Warning, "quota", fmt.Sprintf("%s, and it may ask for %d", has, most), fmt.Sprintf("raise the quota, or set maxNodeCount: %d", room))
		case fit.QuotaShared(quota.Spec, template.Spec.PriorityClassName) && pc.sharesNamespace(ctx):
			pc.add(Warning, "quota", fmt.Sprintf("placeholders use up ResourceQuota %s/%s, which the real pods need too; a pod over quota is refused before it can preempt", namespace, quota.Name),
				"give the pool a namespace of its own, or scope the quota by priority class")
		}
	}
}

// sharesNamespace reports whether pods other than Forewarm's run in the pool's namespace, or are meant to.
func (pc *poolCheck) sharesNamespace(ctx context.Context) bool {
	namespace := pc.pool.Spec.Namespace
	if slices.Contains(podNamespaces(pc.pool), namespace) {
		return true
	}
	others := metav1.ListOptions{LabelSelector: "!" + provisioner.LabelInstance + "," + strings.Replace(daemonSelector, "=", "!=", 1), Limit: 1}
	if pods, err := pc.Client.CoreV1().Pods(namespace).List(ctx, others); pc.unreadable("quota", err) || len(pods.Items) > 0 {
		return err == nil
	}
	// A workload that is scaled to zero has no pods to be found by.
	deployments, err := pc.Client.AppsV1().Deployments(namespace).List(ctx, others)
	return !pc.unreadable("quota", err) && len(deployments.Items) > 0
}

// placeholdersWithin counts the pool's present placeholders as room. The resource is empty if the quota limits none of theirs.
func placeholdersWithin(quota corev1.ResourceQuota, present []corev1.Pod, requests corev1.ResourceList) (room int, scarcest corev1.ResourceName) {
	others := quota.Status.Used.DeepCopy()
	for _, pod := range present {
		for name, amount := range fit.QuotaCharge(workload.Requests(pod.Spec)) {
			if used, counted := others[name]; counted {
				used.Sub(amount)
				others[name] = used
			}
		}
	}
	room = math.MaxInt
	each := fit.QuotaCharge(requests)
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
