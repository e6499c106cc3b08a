package provisioner

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
)

// A pod is what is kept of a placeholder, a cache pod or a warm-up pod.
type pod struct {
	metav1.ObjectMeta
	pool, role string
	// node is also set for a DaemonSet's pod that is not bound yet.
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
	progress  *cluster.Progress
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
		p.stepsHash, p.progress = live.Annotations[annotationStepsHash], new(cluster.ProgressOf(live))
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
	p.containers = containersOf(live)
	return p
}

func containersOf(live *corev1.Pod) (containers []container) {
	statuses := slices.Concat(live.Status.InitContainerStatuses, live.Status.ContainerStatuses)
	for _, spec := range slices.Concat(live.Spec.InitContainers, live.Spec.Containers) {
		c := container{name: spec.Name, image: spec.Image}
		if i := slices.IndexFunc(live.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == spec.Name && v.Image != nil }); i >= 0 {
			c.image = live.Spec.Volumes[i].Image.Reference
		}
		if i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == spec.Name }); i >= 0 {
			c.observe(statuses[i])
		}
		containers = append(containers, c)
	}
	return containers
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

func nodeOf(live *corev1.Pod) string {
	if controller := metav1.GetControllerOfNoCopy(live); live.Spec.NodeName != "" || controller == nil || controller.Kind != kindDaemonSet {
		return live.Spec.NodeName
	}
	for _, term := range requiredTerms(cmp.Or(live.Spec.Affinity, &corev1.Affinity{}).NodeAffinity) {
		if len(term.MatchFields) == 1 && len(term.MatchFields[0].Values) == 1 {
			return term.MatchFields[0].Values[0]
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
