package provisioner

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/internal/warmup"
	"github.com/forewarm/forewarm/internal/watch"
)

const (
	nodeIndex = "node"
	// podWriters is how many of one pool's pods are written at once.
	podWriters = 8
)

// A pod is what is kept of a placeholder, a cache pod or a warm-up pod.
type pod struct {
	metav1.ObjectMeta
	pool, role string
	node       string
	bound      bool
	boundAt    time.Time
	phase      corev1.PodPhase
	ready      bool
	containers []container
	// unschedulable is the scheduler's verdict, while the pod has no node.
	unschedulable *corev1.PodCondition
	preempted     bool

	labelledReady bool
	specHash      string
	deletionCost  int
	// tolerations are a placeholder's, without those that Kubernetes gives every pod.
	tolerations []corev1.Toleration
	// These two are a warm-up pod's.
	stepsHash string
	progress  *warmup.Progress
}

type container struct {
	name, image string
	pulled      bool
	// problem is why it cannot start, if the kubelet knows.
	problem string
	// firstStarted is zero if it has not started, or has been restarted since.
	firstStarted time.Time
}

func trimPod(live *corev1.Pod) *pod {
	p := &pod{
		ObjectMeta: identity(live), node: nodeOf(live), bound: live.Spec.NodeName != "", phase: live.Status.Phase, role: live.Labels[LabelRole],
		labelledReady: live.Labels[LabelImagesReady] == ImagesReady, specHash: live.Annotations[annotationSpecHash],
	}
	if pool := live.Labels[LabelPool]; controlledByPool(live, Spec{Name: pool}) {
		p.pool = pool
	}
	switch p.role {
	case RoleWarmup:
		p.stepsHash, p.progress = live.Annotations[annotationStepsHash], new(warmup.Of(live))
	case RolePlaceholder:
		for _, toleration := range live.Spec.Tolerations {
			if !strings.HasPrefix(toleration.Key, "node.kubernetes.io/") {
				p.tolerations = append(p.tolerations, toleration)
			}
		}
	}
	p.deletionCost, _ = strconv.Atoi(live.Annotations[corev1.PodDeletionCost]) // absent is zero
	for _, condition := range live.Status.Conditions {
		switch holds := condition.Status == corev1.ConditionTrue; condition.Type {
		case corev1.PodReady:
			p.ready = holds
		case corev1.PodScheduled:
			if !holds && live.Spec.NodeName == "" {
				p.unschedulable = &condition
			} else if holds {
				p.boundAt = condition.LastTransitionTime.Time
			}
		case corev1.DisruptionTarget:
			p.preempted = holds && condition.Reason == corev1.PodReasonPreemptionByScheduler
		}
	}
	statuses := slices.Concat(live.Status.InitContainerStatuses, live.Status.ContainerStatuses)
	for _, spec := range slices.Concat(live.Spec.InitContainers, live.Spec.Containers) {
		c := container{name: spec.Name, image: spec.Image}
		if i := slices.IndexFunc(live.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == spec.Name && v.Image != nil }); i >= 0 {
			c.image = live.Spec.Volumes[i].Image.Reference
		}
		if i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == spec.Name }); i >= 0 {
			c.observe(statuses[i])
		}
		p.containers = append(p.containers, c)
	}
	return p
}

func (c *container) observe(status corev1.ContainerStatus) {
	c.pulled = status.ImageID != ""
	if running := status.State.Running; running != nil && status.RestartCount == 0 {
		c.firstStarted = running.StartedAt.Time
	}
	if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
		c.problem = strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
	}
}

// controlledByPool tells a pool's pods from others that carry copies of its labels.
func controlledByPool(live *corev1.Pod, spec Spec) bool {
	controller := metav1.GetControllerOfNoCopy(live)
	switch {
	case controller == nil:
		return false
	case live.Labels[LabelRole] == RoleImageCache:
		return controller.Kind == kindDaemonSet && controller.Name == spec.cacheName()
	case live.Labels[LabelRole] == RoleWarmup:
		return controller.Kind == kindDaemonSet && controller.Name == spec.warmupName()
	case controller.Kind == kindDaemonSet:
		return controller.Name == spec.placeholderName()
	}
	hash, prefixed := strings.CutPrefix(controller.Name, spec.placeholderName()+"-")
	return controller.Kind == "ReplicaSet" && prefixed && !strings.Contains(hash, "-")
}

// nodeOf also knows the node of a DaemonSet's pod that is not bound yet.
func nodeOf(live *corev1.Pod) string {
	if controller := metav1.GetControllerOfNoCopy(live); live.Spec.NodeName != "" || controller == nil || controller.Kind != kindDaemonSet {
		return live.Spec.NodeName
	}
	if affinity := live.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil && affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if len(term.MatchFields) == 1 && len(term.MatchFields[0].Values) == 1 {
				return term.MatchFields[0].Values[0]
			}
		}
	}
	return ""
}

func (p *pod) finished() bool { return p.phase == corev1.PodFailed || p.phase == corev1.PodSucceeded }

// startedAt is when the last container started, or zero if that is not known.
func (p *pod) startedAt() time.Time {
	var last time.Time
	for _, c := range p.containers {
		if c.name != pauseContainer && !strings.HasPrefix(c.name, imageContainerPrefix) {
			continue
		}
		if c.firstStarted.IsZero() {
			return time.Time{}
		}
		if c.firstStarted.After(last) {
			last = c.firstStarted
		}
	}
	return last
}

// podSet reads and writes the pools' pods.
type podSet struct {
	*watch.Cache[*pod]
	client kubernetes.Interface
}

// setMetadata sets one of the "labels" or "annotations" of a pod.
func (s podSet) setMetadata(ctx context.Context, p *pod, field, key, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,%q:{%q:%q}}}`, p.UID, field, key, value)
	answer, err := s.client.CoreV1().Pods(p.Namespace).Patch(ctx, p.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	switch {
	case err == nil:
		s.Wrote(answer)
	case !lostRace(err):
		return fmt.Errorf("set %s on pod %s/%s: %w", key, p.Namespace, p.Name, err)
	}
	return nil
}

func (s podSet) remove(ctx context.Context, p *pod) error {
	err := s.client.CoreV1().Pods(p.Namespace).Delete(ctx, p.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &p.UID}})
	if err != nil && !lostRace(err) {
		return fmt.Errorf("delete pod %s/%s: %w", p.Namespace, p.Name, err)
	}
	s.Deleted(p)
	return nil
}

// eachPod tries every pod, and returns the first error.
func eachPod(pods []*pod, write func(*pod) error) error {
	var writers errgroup.Group
	writers.SetLimit(podWriters)
	for _, p := range pods {
		writers.Go(func() error { return write(p) })
	}
	return writers.Wait()
}
