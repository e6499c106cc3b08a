package testcluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// expendableBelow is Cluster Autoscaler's default priority cutoff: no node is launched for a pod under it.
const expendableBelow = -10

// sortPods returns the pods that each node holds or is promised to, and those that need a node, largest first.
func sortPods(pods []*corev1.Pod) (placed map[string][]*corev1.Pod, pending []*corev1.Pod) {
	placed = map[string][]*corev1.Pod{}
	for _, pod := range pods {
		node := cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)
		switch {
		case finished(pod) || pod.DeletionTimestamp != nil:
		case node != "":
			placed[node] = append(placed[node], pod)
		case needsNode(pod):
			pending = append(pending, pod)
		}
	}
	slices.SortFunc(pending, func(a, b *corev1.Pod) int {
		first, second := requests(a), requests(b)
		return cmp.Or(second.Cpu().Cmp(*first.Cpu()), second.Memory().Cmp(*first.Memory()), cmp.Compare(a.UID, b.UID))
	})
	return placed, pending
}

func needsNode(pod *corev1.Pod) bool {
	// Like Karpenter, launch nothing for a pod that must sit beside another: a new node holds none.
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
		return false
	}
	return !ofDaemonSet(pod) && ptr.Deref(pod.Spec.Priority, 0) >= expendableBelow &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
		})
}

func ofDaemonSet(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

func requests(pod *corev1.Pod) corev1.ResourceList {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	list[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return list
}

// fits models selectors, node affinity, cordons, taints, anti-affinity by hostname and requests.
func fits(pod *corev1.Pod, node *corev1.Node, neighbours []*corev1.Pod) bool {
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // a malformed term matches nothing
	if !selected || node.Spec.Unschedulable || !tolerates(pod, node) {
		return false
	}
	needed := requests(pod)
	for _, neighbour := range neighbours {
		if repels(pod, neighbour) || repels(neighbour, pod) {
			return false
		}
		for name, amount := range requests(neighbour) {
			amount.Add(needed[name])
			needed[name] = amount
		}
	}
	for name, amount := range needed {
		if amount.Cmp(node.Status.Allocatable[name]) > 0 {
			return false
		}
	}
	return true
}

func tolerates(pod *corev1.Pod, node *corev1.Node) bool {
	for _, taint := range node.Spec.Taints {
		tolerated := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
			return t.ToleratesTaint(klog.Background(), &taint, false)
		})
		if !tolerated && taint.Effect != corev1.TaintEffectPreferNoSchedule {
			return false
		}
	}
	return true
}

func repels(pod, other *corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PodAffinityTerm) bool {
			selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
			inScope := term.NamespaceSelector != nil || slices.Contains(term.Namespaces, other.Namespace) ||
				len(term.Namespaces) == 0 && pod.Namespace == other.Namespace
			return err == nil && inScope && term.TopologyKey == corev1.LabelHostname && selector.Matches(labels.Set(other.Labels))
		})
}
