package doctor

import (
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/forewarm/forewarm/internal/cluster/workload"
)

// hardAffinityPod can run only beside a cache pod of the pool, or of any pool in its own namespace if that is empty.
type hardAffinityPod struct {
	metav1.ObjectMeta
	pool string
}

func (c *inventory) readHardAffinityPods(ctx context.Context) (found []hardAffinityPod, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Client.CoreV1().Pods("").List(ctx, options)
	})
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		pod := object.(*corev1.Pod)
		if pool, hard := workload.HardAffinityPool(pod.Spec); hard {
			found = append(found, hardAffinityPod{pod.ObjectMeta, pool})
		}
		return nil
	})
	return found, err
}

// checkWaitingPods looks for pods with the pool's hard affinity that would wait for ever while the pool is at zero.
func (pc *poolCheck) checkWaitingPods(ctx context.Context) {
	if pc.objects.DaemonSet == nil {
		return
	}
	pods, err := pc.hardAffinityPods()
	if pc.unreadable("hard-affinity", err) {
		return
	}
	namespaces := podNamespaces(pc.pool)
	var unserved []string
	served := false
	for _, pod := range pods {
		switch {
		case pod.pool != pc.pool.Spec.Name && (pod.pool != "" || pod.Namespace != pc.pool.Spec.Namespace):
		case pc.pool.PodSelector != nil && pc.pool.PodSelector.Matches(labels.Set(pod.Labels)) &&
			(slices.Contains(namespaces, "") || slices.Contains(namespaces, pod.Namespace)):
			served = true
		default:
			unserved = append(unserved, pod.Namespace+"/"+pod.Name)
		}
	}
	if len(unserved) > 0 {
		pc.add(Warning, "hard-affinity", "no autoscaler launches a node for pods with the hard affinity, and the pool does not bring one for "+listNames(unserved),
			"give the pool a podSelector or workload that picks them, or use the soft form (forewarm affinity "+pc.pool.Name+" --soft)")
	}
	if !served {
		return
	}
	for _, namespace := range namespaces {
		allowed, err := pc.allowed(ctx, authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "watch", Resource: "pods"})
		if !pc.unreadable("hard-affinity", err) && !allowed {
			pc.add(Warning, "hard-affinity", "the daemon may not watch the pods that have the hard affinity, so it brings no node for them", workloadNamespacesFix(namespace))
		}
	}
}
