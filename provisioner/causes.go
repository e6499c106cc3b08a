package provisioner

import (
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	maxFailures = 100
	// bufferPatience is how long an autoscaler gets to notice a new buffer.
	bufferPatience = time.Minute
)

// explainShortage gives the first known cause, if the pool has fewer warm placeholders than it should.
func (v *view) explainShortage(status *Status) {
	if status.Warm >= status.DesiredPods {
		return
	}
	short := func(reason, cause string) {
		status.raise(ConditionShort, reason, fmt.Sprintf("%d of %d placeholders are warm: %s", status.Warm, status.DesiredPods, cause))
	}
	existing := status.PodStates.Running + status.PodStates.Pending
	if v.deployment != nil && v.deployment.refusal != nil && existing < status.DesiredPods {
		refusal := v.deployment.refusal
		short(refusalReason(refusal.Message), refusal.Message)
		return
	}
	for _, p := range v.placeholders { // those with no node come first
		switch {
		case p.finished():
		case p.unschedulable != nil:
			short("Unschedulable", p.unschedulable.Message)
			return
		case p.phase != corev1.PodRunning:
			if failures := v.failures(p, nil); len(failures) > 0 {
				short("NotStarting", failures[0].sentence())
				return
			}
		case !v.node(p.node).isUsable():
			short("NodeUnavailable", fmt.Sprintf("node %s is not ready, is cordoned or is being removed", p.node))
			return
		}
	}
}

func refusalReason(message string) string {
	if strings.Contains(message, "exceeded quota") || strings.Contains(message, "failed quota") || strings.Contains(message, "insufficient quota") {
		return "Quota"
	}
	return "Admission"
}

func (v *view) reportCache(status *Status) {
	pending, degraded := v.lacking()
	cache := &status.DaemonSet
	cache.TotalPods, cache.PendingPods, cache.DegradedPods = len(v.cachePods), len(pending), len(degraded)
	refusal := v.cacheRefusal()
	if refusal != nil {
		cache.add(CacheFailure{Cause: refusal.message})
	}
	for _, p := range v.cachePods {
		if p.labelledReady {
			cache.ReadyPods++
		}
		if !v.holds(p) && v.hasContainers(p) && len(cache.Failures) < maxFailures {
			cache.add(v.failures(p, v.scope.eventsAbout(p))...)
		}
	}
	if refusal != nil {
		status.raise(ConditionImageCacheDegraded, refusalReason(refusal.message), refusal.message)
	} else if len(degraded) > 0 {
		first := degraded[0]
		status.raise(ConditionImageCacheDegraded, "ImagesMissing", fmt.Sprintf("%d of %d nodes lack images after %s: %s",
			len(degraded), len(v.cachePods), v.spec.Cache.degradedAfter(), v.failures(first, v.scope.eventsAbout(first))[0].sentence()))
	}
}

func (c *CacheStatus) add(failures ...CacheFailure) {
	for _, failure := range failures[:min(len(failures), maxFailures-len(c.Failures))] {
		c.Failures, c.Errors = append(c.Failures, failure), append(c.Errors, failure.sentence())
	}
}

func (f CacheFailure) sentence() string {
	sentence := f.Cause
	if f.Image != "" {
		sentence = "image " + f.Image + ": " + sentence
	}
	if f.Node != "" {
		sentence = "node " + f.Node + ": " + sentence
	}
	return sentence
}

// cacheRefusal is the DaemonSet's last attempt to create a pod, if that failed and pods are still missing.
func (v *view) cacheRefusal() *event {
	if !v.daemonSet.writable() || len(v.cachePods) >= v.daemonSet.nodes {
		return nil
	}
	last := latest(v.scope.eventsAbout(v.daemonSet), func(e *event) bool { return e.reason == "FailedCreate" || e.reason == "SuccessfulCreate" })
	if last == nil || !last.warning {
		return nil
	}
	return last
}

// failures says what keeps a pod from starting. For an overdue pod it always says something.
func (v *view) failures(p *pod, events []*event) []CacheFailure {
	overdue := v.reached(v.overdueAt(p))
	var failures []CacheFailure
	for _, c := range p.containers {
		if cause := v.containerFailure(c, events, overdue); cause != "" {
			failures = append(failures, CacheFailure{Node: p.node, Image: c.image, Cause: cause})
		}
	}
	if len(failures) > 0 {
		return failures
	}
	// A cache pod is often unschedulable or without a network for a new node's first moments.
	if !overdue {
		return nil
	}
	cause := fmt.Sprintf("pod %s has not started after %s", p.Name, v.spec.Cache.degradedAfter())
	if p.unschedulable != nil {
		cause = "unschedulable: " + p.unschedulable.Message
	} else if warning := latest(events, func(e *event) bool { return e.warning }); warning != nil {
		cause = warning.reason + ": " + warning.message
	}
	return []CacheFailure{{Node: p.node, Cause: cause}}
}

func (v *view) containerFailure(c container, events []*event, overdue bool) string {
	if c.pulled && strings.HasPrefix(c.name, imageContainerPrefix) {
		return ""
	}
	// While one pull hangs the kubelet updates no status, and an older one leaves the cause out of a back-off.
	failed := latest(events, func(e *event) bool { return e.container == c.name && strings.HasPrefix(e.message, "Failed to pull") })
	last := latest(events, func(e *event) bool { return e.container == c.name })
	switch {
	case c.pulled || last != nil && last.reason == "Pulled":
		if !strings.Contains(c.problem, "ImagePull") {
			return c.problem
		}
	case c.problem != "" && (failed == nil || strings.Contains(c.problem, "ErrImagePull")):
		return c.problem
	case failed != nil:
		return failed.message
	case overdue && last != nil && last.reason == "Pulling":
		return fmt.Sprintf("still pulling after %s", v.spec.Cache.degradedAfter())
	}
	return ""
}

func (v *view) reportBuffer(status *Status) {
	if absent := v.bufferAPI.absent; absent != nil {
		reason := "Unusable"
		if errors.Is(absent, errNoCRD) {
			reason = "NotInstalled"
		} else if apierrors.IsForbidden(absent) {
			reason = "Forbidden"
		}
		status.raise(ConditionBackendUnavailable, reason, absent.Error())
		return
	}
	if !v.buffer.writable() {
		return
	}
	report := *v.buffer.buffer
	report.Conditions = append([]metav1.Condition{}, report.Conditions...)
	status.Buffer = &report
	if status.DesiredPods == 0 {
		return // autoscalers call an empty buffer not ready
	}
	ready := meta.FindStatusCondition(report.Conditions, "ReadyForProvisioning")
	limited := meta.FindStatusCondition(report.Conditions, "LimitedByQuotas")
	switch {
	case report.Replicas == nil && len(report.Conditions) == 0 && v.reached(v.buffer.CreationTimestamp.Add(bufferPatience)):
		status.raise(ConditionBackendUnavailable, "NoController",
			"nothing acts on the CapacityBuffer: turn on Karpenter's CapacityBuffer feature gate, or Cluster Autoscaler's "+
				"--capacity-buffer-controller-enabled and --capacity-buffer-pod-injection-enabled")
	case ready != nil && ready.Status == metav1.ConditionFalse:
		status.raise(ConditionBackendUnavailable, "Rejected", ready.Reason+": "+ready.Message)
	case limited != nil && limited.Status == metav1.ConditionTrue:
		status.raise(ConditionShort, "Quota", limited.Message)
	}
}
