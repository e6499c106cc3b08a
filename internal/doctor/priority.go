package doctor

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/provisioner"
)

// podSample is how many real pods of a namespace are looked at for their priority.
const podSample = 200

// rank is the priority of some pods.
type rank struct {
	who      string
	class    string
	value    int32
	preempts bool
}

func (r rank) String() string {
	if r.class == "" {
		return fmt.Sprintf("priority %d", r.value)
	}
	return fmt.Sprintf("priority %d (class %s)", r.value, r.class)
}

func preempts(policy *corev1.PreemptionPolicy) bool {
	return policy == nil || *policy != corev1.PreemptNever
}

// rankOf works out what admission gives a pod. A class that exists wins over the one that the daemon would create.
func (e *exam) rankOf(who, className string) (found rank, exists bool) {
	classes, _ := e.classes() // checkPriority reports the failure
	classes = slices.Clone(classes)
	for _, class := range e.objects.PriorityClasses {
		classes = append(classes, *class)
	}
	i := slices.IndexFunc(classes, func(class schedulingv1.PriorityClass) bool {
		return class.Name == className || className == "" && class.GlobalDefault
	})
	if i < 0 {
		return rank{who: who, preempts: true}, className == ""
	}
	return rank{who, classes[i].Name, classes[i].Value, preempts(classes[i].PreemptionPolicy)}, true
}

func (e *exam) checkPriority(ctx context.Context) {
	template := e.placeholder()
	if template == nil {
		return
	}
	if _, err := e.classes(); e.unreadable("priority", err) {
		return
	}
	own, exists := e.rankOf("placeholders", template.Spec.PriorityClassName)
	if !exists {
		e.add(Error, "priority", "PriorityClass "+template.Spec.PriorityClassName+" does not exist, so no placeholder can be created",
			"create it, or remove priorityClassName to use the built-in class")
		return
	}
	if cutoff := e.cutoff(); own.value < cutoff && e.objects.PerNode == nil {
		e.add(errorIf(!e.hasKarpenter()), "priority-cutoff",
			fmt.Sprintf("placeholders have %s, below Cluster Autoscaler's cutoff of %d, so it launches and keeps no node for them", own, cutoff),
			fmt.Sprintf("set priorityClassName to a class of at least %d that is below the workloads', or lower %s", cutoff, cutoffFlag))
	}
	// A buffer has no pods to preempt.
	if !e.pool.Spec.Backend.RunsPods() {
		return
	}
	for _, other := range e.workloadRanks(ctx) {
		if other.value <= own.value {
			e.add(Error, "preemption", fmt.Sprintf("%s have %s, which is not above the placeholders' %s, so they cannot take a placeholder's room", other.who, other, own),
				fmt.Sprintf("give those pods a class above %d, or set the pool's priorityClassName to a class below %d", own.value, other.value))
		} else if !other.preempts {
			e.add(Error, "preemption", fmt.Sprintf("%s have %s, which never preempts, so they cannot take a placeholder's room", other.who, other),
				"give those pods a class with preemptionPolicy: PreemptLowerPriority, or use backend: capacityBuffer")
		}
	}
}

// workloadRanks is the best that is known of the pods that the pool is for.
func (e *exam) workloadRanks(ctx context.Context) []rank {
	if e.followed != nil {
		if found, exists := e.rankOf("the pods of "+e.followed.Shape.Of, e.followed.PriorityClassName); exists {
			return []rank{found}
		}
	}
	if ranks := e.realPodRanks(ctx); len(ranks) > 0 {
		return ranks
	}
	usual, _ := e.rankOf("pods that name no class", "")
	return []rank{usual}
}

func (e *exam) realPodRanks(ctx context.Context) (ranks []rank) {
	if e.pool.PodSelector == nil {
		return nil
	}
	for _, namespace := range podNamespaces(e.pool) {
		list, err := e.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: e.pool.PodSelector.String(), Limit: podSample})
		if e.unreadable("preemption", err) {
			continue
		}
		for _, pod := range list.Items {
			if pod.Spec.Priority != nil && pod.Labels[provisioner.LabelRole] == "" {
				ranks = append(ranks, rank{"pods that match podSelector", pod.Spec.PriorityClassName, *pod.Spec.Priority, preempts(pod.Spec.PreemptionPolicy)})
			}
		}
	}
	return ranks
}
