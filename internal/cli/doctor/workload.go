package doctor

import (
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/internal/condition"
)

// follow gives the pool its workload's shape, and reports false if it has none to check.
func (pc *poolCheck) follow(ctx context.Context) bool {
	if pc.pool.LearnsShape() && len(pc.pool.Spec.Requests) == 0 {
		pc.add(Warning, "shape", "the daemon has not yet learnt a size from the pool's pods, so its placeholders cannot be checked",
			"run doctor again once one of them has run with requests, or give the pool a hardwareProfile")
		return false
	}
	if pc.pool.Workload == nil {
		return true
	}
	ref := workload.Ref(pc.pool)
	found, err := workload.Get(ctx, pc.Client, ref)
	if apierrors.IsNotFound(err) {
		pc.addProblem("workload", condition.WorkloadMissing.With(workload.Name(ref)+" does not exist, so the pool has no shape"))
		return false
	}
	if pc.unreadable("workload", err) {
		return false
	}
	pc.followed, pc.pool = found, found.Shape.Fill(pc.pool)
	if len(pc.pool.Spec.Requests) == 0 && pc.pool.Spec.NeedsShape() {
		pc.addProblem("workload", condition.InvalidNoRequests.With(workload.Name(ref)+" requests no resources, so a placeholder would hold nothing"))
		return false
	}
	if problem := found.Shape.Uncopied(pc.pool); problem.Found() {
		explained := problem.Explain(pc.pool.Name)
		pc.record(Finding{Severity: errorIf(explained.Severity == condition.Error), Check: "workload", Message: strings.TrimSuffix(problem.Message, "."), Fix: explained.Fix, Condition: problem.Type})
	}
	return true
}

func (pc *poolCheck) checkHardAffinity() {
	if pc.followed == nil || !pc.followed.HardAffinity {
		return
	}
	name, soft := pc.followed.Shape.Of, "use the soft form (forewarm affinity "+pc.pool.Name+" --soft)"
	if pc.objects.DaemonSet == nil {
		pc.add(Error, "hard-affinity", name+" waits for a ready image-cache pod, and this pool has none", "turn the pool's image cache on, or "+soft)
		return
	}
	own, _ := pc.priorityOf("", pc.followed.PriorityClassName)
	if cache, _ := pc.priorityOf("", pc.objects.DaemonSet.Spec.Template.Spec.PriorityClassName); own.value > cache.value {
		pc.add(Error, "hard-affinity", fmt.Sprintf("%s needs a cache pod beside it but outranks it, with %s against %d, so it can preempt no placeholder", name, own, cache.value),
			fmt.Sprintf("give it a class of at most %d, or %s", cache.value, soft))
	}
}

// checkWaitingPods looks for pods with the pool's hard affinity that would wait for ever while the pool is at zero.
func (pc *poolCheck) checkWaitingPods(ctx context.Context) {
	if pc.objects.DaemonSet == nil {
		return
	}
	pods, err := pc.pods()
	if pc.unreadable("hard-affinity", err) {
		return
	}
	var unserved []string
	served := false
	for _, pod := range pods.hardAffinity {
		switch {
		case pod.pool != pc.pool.Spec.Name && (pod.pool != "" || pod.Namespace != pc.pool.Spec.Namespace):
		case pc.pool.Selects(pod.Namespace, labels.Set(pod.Labels)):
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
	for _, namespace := range podNamespaces(pc.pool) {
		allowed, err := pc.allowed(ctx, authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "watch", Resource: "pods"})
		if !pc.unreadable("hard-affinity", err) && !allowed {
			pc.add(Warning, "hard-affinity", "the daemon may not watch the pods that have the hard affinity, so it brings no node for them", podsFix(namespace))
		}
	}
}
