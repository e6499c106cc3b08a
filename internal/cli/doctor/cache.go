package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/provisioner"
)

// checkCache takes the nodes that placeholders can run on as eligible, which is empty for a pool that has only a cache.
func (pc *poolCheck) checkCache(nodes, eligible []*cluster.Node) {
	pod := pc.objects.DaemonSet.Spec.Template.Spec
	on := keep(nodes, fit.PodOf(pod).Suits)
	onLinux := fit.PodOf(corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelOSStable: "linux"}, Tolerations: pod.Tolerations})
	switch spec := pc.pool.Spec; {
	case len(on) == 0 && len(eligible) > 0:
		pc.add(Error, "image-cache", "the image cache would run on no node, although placeholders can run on "+eligible[0].Name,
			"give the pool a nodeSelector for its Linux nodes; without one, a GPU pool's cache goes by the clouds' and NVIDIA's GPU labels")
	case len(on) == 0:
		pc.add(Warning, "image-cache", "the image cache would run on no node", "check the pool's nodeSelector, nodeAffinity, zones and tolerations"+scaledToZero)
	case len(on) == len(keep(nodes, onLinux.Suits)) && !confinesToPool(spec), len(on) == len(nodes) && len(on) > 1:
		pc.add(Warning, "image-cache", fmt.Sprintf("the image cache would run on every node that it tolerates, %d at present, and put %s on each", len(on), cacheContents(spec)),
			"give the pool a nodeSelector for the nodes that need the images, or set disableDaemonSetImageCache and imageCacheOnPausePods")
	}
}

func cacheContents(spec provisioner.Spec) string {
	contents := slices.Concat(spec.Cache.Images, spec.Cache.VolumeImages)
	for _, step := range spec.Warmup.Steps {
		contents = append(contents, "step "+step.Container.Name)
	}
	return listNames(contents)
}

// checkCacheClass looks at a class that the pool names for its cache pods.
func (pc *poolCheck) checkCacheClass() {
	name := pc.pool.Spec.Cache.PriorityClassName
	if _, err := pc.classes(); name == "" || pc.objects.DaemonSet == nil || pc.unreadable("priority", err) {
		return
	}
	if own, exists := pc.priorityOf("", name); !exists {
		pc.add(Error, "priority", "PriorityClass "+name+" does not exist, so no cache pod can be created", "create it with preemptionPolicy: Never, or remove imageCache.priorityClassName")
	} else if own.preempts {
		pc.add(Warning, "priority", "cache pods would preempt under PriorityClass "+name+", so the daemon does not use it where real pods rank lower",
			"name a class that has preemptionPolicy: Never")
	}
}

// confinesToPool is false of a pool that names no more than an operating system, an architecture and zones.
func confinesToPool(spec provisioner.Spec) bool {
	for key := range spec.NodeSelector {
		if key != corev1.LabelOSStable && key != corev1.LabelArchStable {
			return true
		}
	}
	_, gpu := spec.Requests["nvidia.com/gpu"]
	return spec.NodeAffinity != nil || gpu && len(spec.NodeSelector) == 0
}

// checkWarmup says which step each unfinished node is at. Nodes at the same point share a finding.
func (pc *poolCheck) checkWarmup(ctx context.Context) {
	set := pc.objects.Warmup
	if set == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(fit.Requests(set.Spec.Template.Spec))) {
		if fit.IsExtended(name) {
			pc.add(Warning, "warmup", fmt.Sprintf("a step requests %s, which its pod keeps on every node after the step has ended", name),
				"remove the request; to use NVIDIA's GPUs without reserving them, give the step the variable NVIDIA_VISIBLE_DEVICES=all")
		}
	}
	pods, err := pc.Client.CoreV1().Pods(set.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(set.Spec.Selector.MatchLabels)})
	if pc.unreadable("warmup", err) {
		return
	}
	nodes, failed := map[string][]string{}, map[string]bool{}
	for _, pod := range pods.Items {
		if progress := cluster.ProgressOf(&pod); !progress.Done && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
			at := progress.String()
			nodes[at], failed[at] = append(nodes[at], pod.Spec.NodeName), progress.Failure != ""
		}
	}
	for _, at := range slices.Sorted(maps.Keys(nodes)) {
		if message := "on " + listNames(nodes[at]) + ", " + at; failed[at] {
			pc.addProblem("warmup", condition.CacheStepFailing.With(message))
		} else {
			pc.add(Warning, "warmup", message, "wait for it; forewarm status "+pc.pool.Name+" says why, if a step cannot start")
		}
	}
}
