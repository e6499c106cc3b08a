package provisioner

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
