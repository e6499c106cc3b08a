package doctor

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/forewarm/forewarm/internal/cluster"
)

// podPriority is the priority of some pods.
type podPriority struct {
	who      string
	class    string
	value    int32
	preempts bool
}

func (p podPriority) String() string {
	if p.class == "" {
		return fmt.Sprintf("priority %d", p.value)
	}
	return fmt.Sprintf("priority %d (class %s)", p.value, p.class)
}

func preempts(policy *corev1.PreemptionPolicy) bool {
	return policy == nil || *policy != corev1.PreemptNever
}

// priorityOf works out what admission gives a pod. A class that exists wins over the one that the daemon would create.
func (pc *poolCheck) priorityOf(who, className string) (found podPriority, exists bool) {
	classes, _ := pc.classes() // checkPriority reports the failure
	classes = slices.Clone(classes)
	for _, class := range pc.objects.PriorityClasses {
		classes = append(classes, *class)
	}
	i := slices.IndexFunc(classes, func(class schedulingv1.PriorityClass) bool {
		return class.Name == className || className == "" && class.GlobalDefault
	})
	if i < 0 {
		return podPriority{who: who, preempts: true}, className == ""
	}
	return podPriority{who, classes[i].Name, classes[i].Value, preempts(classes[i].PreemptionPolicy)}, true
}

func (pc *poolCheck) checkPriority() {
	template := pc.objects.Placeholder()
	if template == nil {
		return
	}
	if _, err := pc.classes(); pc.unreadable("priority", err) {
		return
	}
	own, exists := pc.priorityOf("placeholders", template.Spec.PriorityClassName)
	if !exists {
		pc.add(Error, "priority", "PriorityClass "+template.Spec.PriorityClassName+" does not exist, so no placeholder can be created",
			"create it, or remove priorityClassName to use the built-in class")
		return
	}
	if cutoff := pc.cutoff(); own.value < cutoff && !pc.backend().OnEveryNode {
		pc.add(errorIf(!pc.hasKarpenter()), "priority-cutoff",
			fmt.Sprintf("placeholders have %s, below Cluster Autoscaler's cutoff of %d, so it launches and keeps no node for them", own, cutoff),
			fmt.Sprintf("set priorityClassName to a class of at least %d that is below the workloads', or lower %s", cutoff, cutoffFlag))
	}
	// A buffer has no pods to preempt.
	if !pc.backend().RunsPods {
		return
	}
	pc.checkWhomPlaceholdersPreempt(own)
	for _, other := range pc.workloadPriorities() {
		if other.value <= own.value {
			pc.add(Warning, "preemption", fmt.Sprintf("%s have %s, which is not above the placeholders' %s, so they get a placeholder's room only while the daemon is there to give way", other.who, other, own),
				fmt.Sprintf("give those pods a class above %d, or set the pool's priorityClassName to a class below %d", own.value, other.value))
		}
	}
}

func (pc *poolCheck) checkWhomPlaceholdersPreempt(own podPriority) {
	classes, _ := pc.classes() // checkPriority reports the failure
	var lower []string
	for _, class := range classes {
		if class.Value < own.value {
			lower = append(lower, class.Name)
		}
	}
	if own.preempts && len(lower) > 0 {
		pc.add(Warning, "priority", fmt.Sprintf("PriorityClass %s lacks preemptionPolicy: Never, so a placeholder can evict pods of these classes: %s", own.class, listNames(lower)),
			"use a class that has preemptionPolicy: Never, as the built-in one does")
	}
}

// workloadPriorities is the best that is known of the pods that the pool is for.
func (pc *poolCheck) workloadPriorities() []podPriority {
	if pc.followed != nil {
		if found, exists := pc.priorityOf("the pods of "+pc.followed.Shape.Of, pc.followed.PriorityClassName); exists {
			return []podPriority{found}
		}
	}
	if priorities := pc.realPodPriorities(); len(priorities) > 0 {
		return priorities
	}
	usual, _ := pc.priorityOf("pods that name no class", "")
	return []podPriority{usual}
}

func (pc *poolCheck) realPodPriorities() (priorities []podPriority) {
	if pc.pool.PodSelector == nil {
		return nil
	}
	pods, err := pc.pods()
	pc.unreadable("preemption", err)
	namespaces := podNamespaces(pc.pool)
	for kind, sets := range pods.real {
		inScope := slices.Contains(namespaces, "") || slices.Contains(namespaces, kind.namespace)
		if inScope && slices.ContainsFunc(sets, func(set cluster.LabelSet) bool { return pc.pool.PodSelector.Matches(set) }) {
			priorities = append(priorities, podPriority{who: "pods that match podSelector", class: kind.class, value: kind.priority})
		}
	}
	slices.SortFunc(priorities, func(a, b podPriority) int { return cmp.Compare(a.class, b.class) })
	return priorities
}
