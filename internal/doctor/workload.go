package doctor

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/forewarm/forewarm/internal/advice"
	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/workload"
)

// follow gives the pool its workload's shape, and reports false if it has none to check.
func (e *exam) follow(ctx context.Context) bool {
	if e.pool.Workload == nil {
		return true
	}
	ref := workload.Ref(e.pool)
	found, err := workload.Get(ctx, e.Client, ref)
	if apierrors.IsNotFound(err) {
		e.foresee("workload", workload.Name(ref)+" does not exist, so the pool has no shape", snapshot.ConditionWorkloadMissing, "NoShape")
		return false
	}
	if e.unreadable("workload", err) {
		return false
	}
	e.followed, e.pool = found, found.Shape.Fill(e.pool)
	if len(e.pool.Spec.Requests) == 0 && !e.pool.Spec.DisablePlaceholders {
		e.foresee("workload", workload.Name(ref)+" requests no resources, so a placeholder would hold nothing", snapshot.ConditionInvalid, "NoRequests")
		return false
	}
	if len(e.pool.Spec.ResourceClaims) > 0 && !e.pool.Spec.DisablePlaceholders {
		e.add(Warning, "preemption", "placeholders claim devices as "+workload.Name(ref)+" does, and the scheduler preempts no pod to free a claimed device",
			"size the pool with floors only, whose placeholders go as the real pods arrive")
	}
	if reason, message := found.Shape.Uncopied(e.pool); reason != "" {
		condition := snapshot.ConditionWorkloadNotCopied
		explained := advice.For(e.pool.Name, condition, reason)
		e.record(Finding{Severity: errorIf(explained.Severity == advice.Error), Check: "workload", Message: strings.TrimSuffix(message, "."), Fix: explained.Fix, Condition: condition})
	}
	return true
}

func (e *exam) checkHardAffinity() {
	if e.followed == nil || !e.followed.HardAffinity {
		return
	}
	name, soft := e.followed.Shape.Of, "use the soft form (forewarm affinity "+e.pool.Name+" --soft)"
	if e.objects.DaemonSet == nil {
		e.add(Error, "hard-affinity", name+" waits for a ready image-cache pod, and this pool has none", "turn the pool's image cache on, or "+soft)
		return
	}
	own, _ := e.rankOf("", e.followed.PriorityClassName)
	if cache, _ := e.rankOf("", e.objects.DaemonSet.Spec.Template.Spec.PriorityClassName); own.value > cache.value {
		e.add(Error, "hard-affinity", fmt.Sprintf("%s needs a cache pod beside it but outranks it, with %s against %d, so it can preempt no placeholder", name, own, cache.value),
			fmt.Sprintf("give it a class of at most %d, or %s", cache.value, soft))
	}
}
