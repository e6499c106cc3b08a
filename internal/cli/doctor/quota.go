package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/provisioner"
)

func (pc *poolCheck) checkQuotas(ctx context.Context) {
	// A buffer has no pods to count against a quota.
	if pc.objects.Deployment == nil {
		return
	}
	namespace, template := pc.pool.Spec.Namespace, pc.objects.Placeholder()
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
	var present []corev1.ResourceList
	for _, pod := range pods.Items {
		present = append(present, fit.Requests(pod.Spec))
	}
	scheduled, most := pc.peaks()
	for _, quota := range covering {
		room, scarcest := fit.QuotaRoom(corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: quota.Status.Used}, pc.pool.Spec.Requests, present...)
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
