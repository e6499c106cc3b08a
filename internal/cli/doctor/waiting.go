package doctor

import (
	"context"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// checkWaitingPods looks for pods with the pool's hard affinity that would wait for ever while the pool is at zero.
func (pc *poolCheck) checkWaitingPods(ctx context.Context) {
	if pc.objects.DaemonSet == nil {
		return
	}
	pods, err := pc.pods()
	if pc.unreadable("hard-affinity", err) {
		return
	}
	namespaces := podNamespaces(pc.pool)
	var unserved []string
	served := false
	for _, pod := range pods.hardAffinity {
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
			pc.add(Warning, "hard-affinity", "the daemon may not watch the pods that have the hard affinity, so it brings no node for them", podsFix(namespace))
		}
	}
}
