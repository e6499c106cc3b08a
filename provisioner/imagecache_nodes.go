package provisioner

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
)

// tolerations adds to the cache's own those that admission gave the placeholders, as it does for a RuntimeClass.
// A DaemonSet's controller goes by the template alone.
func (c *imageCache) tolerations() []corev1.Toleration {
	var admitted []corev1.Toleration
	for _, p := range c.placeholders {
		admitted = withTolerations(admitted, p.Tolerations)
	}
	slices.SortFunc(admitted, func(a, b corev1.Toleration) int { return cmp.Compare(a.String(), b.String()) })
	return withTolerations(c.spec.cachePlacement().Tolerations, admitted)
}

// withdrawn names, in order, the pool's nodes that are under disk pressure. A cache pod would keep the kubelet from
// freeing its images there, and the kubelet would evict real pods first.
func (c *imageCache) withdrawn() (names []string) {
	pressed := c.r.cluster.UnderDiskPressure()
	if len(pressed) == 0 || !c.spec.UsesDaemonSet() || !c.spec.Cache.hasImages() {
		return nil
	}
	cachePod := c.cachePod()
	for _, n := range pressed {
		if cachePod.Suits(&n.Node) {
			names = append(names, n.Name)
		}
	}
	slices.Sort(names)
	return names
}

// cachePod is placed as a cache pod is. It has those tolerations of a DaemonSet's controller that matter to a node which still runs pods.
func (c *imageCache) cachePod() fit.Pod {
	placement := c.spec.cachePlacement()
	placement.Tolerations = c.tolerations()
	for _, key := range []string{corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable} {
		placement.Tolerations = append(placement.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists})
	}
	return fit.PodOf(placement)
}

// followNodes fits a cache pod's template to the nodes as they are. It leaves the template's hash alone, so the pods of other nodes stay.
func (c *imageCache) followNodes(pod *corev1.PodSpec) {
	pod.Tolerations = c.tolerations()
	var others corev1.NodeSelectorTerm
	for _, name := range c.withdrawn() {
		others.MatchFields = append(others.MatchFields,
			corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{name}})
	}
	if len(others.MatchFields) > 0 {
		pod.Affinity = narrowed(cmp.Or(pod.Affinity, &corev1.Affinity{}).NodeAffinity, others)
	}
}

// whyNotOn says why a usable node is not ready for the pool's pods.
func (c *imageCache) whyNotOn(n *cluster.Node) condition.Problem {
	preparing, missing := condition.ShortPreparingNode, condition.ShortNoImageCache
	on := "node " + n.Name + ": "
	if i := slices.IndexFunc(c.pods, func(p *cluster.Pod) bool { return p.Node == n.Name }); i >= 0 {
		failures := c.failuresOn(c.pods[i])
		switch steps := c.steps.current[n.Name]; {
		case len(failures) > 0:
			return preparing.With(failures[0].sentence())
		case steps != nil && !steps.Progress.Done:
			return preparing.With(on + steps.Progress.String())
		case !c.holds(c.pods[i]):
			return preparing.With(on + "the images are being pulled")
		}
	}
	cachePod := c.cachePod()
	taints := cachePod.Untolerated(n.Spec.Taints...)
	switch refusal := c.refusal(); {
	case !c.spec.UsesDaemonSet():
		return preparing.With(on + "the images are being pulled")
	case slices.Contains(c.withdrawn(), n.Name):
		return missing.With(on + underDiskPressure)
	case !cachePod.Selects(&n.Node):
		return missing.With(on + "the image cache does not select it. Give the pool a nodeSelector for its Linux nodes")
	case taints != nil:
		return missing.With(fmt.Sprintf("%sthe image cache does not tolerate its taint %s. Add that to the pool's tolerations", on, taints[0].ToString()))
	case refusal.Found():
		return missing.With(on + refusal.Message)
	case c.daemonSet.isForeign() || c.steps.daemonSet.isForeign():
		return missing.With(on + "the pool's DaemonSet belongs to someone else")
	}
	return preparing.With(on + "its cache pod or warm-up pod has not been created yet")
}
