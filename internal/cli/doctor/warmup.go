package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
)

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
