package doctor

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/internal/condition"
)

// follow gives the pool its workload's shape, and reports false if it has none to check.
func (pc *poolCheck) follow(ctx context.Context) bool {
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
	if len(pc.pool.Spec.ResourceClaims) > 0 && !pc.pool.Spec.DisablePlaceholders {
		pc.add(Warning, "preemption", "placeholders claim devices as "+workload.Name(ref)+" does, and the scheduler preempts no pod to free a claimed device",
			"size the pool with floors only, whose placeholders go as the real pods arrive")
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
