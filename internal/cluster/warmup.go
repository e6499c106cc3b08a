package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// AnnotationSteps lists a pod's steps, with commas. It tells them from init containers that admission has added.
const AnnotationSteps = "forewarm.io/steps"

// Progress is the first step that has not succeeded, or else that all have.
type Progress struct {
	Done bool
	// Number counts from 1.
	Step       string
	Number, Of int
	Running    bool
	// Since is when the running attempt began. Otherwise it is when the step before ended, or the pod was made.
	Since time.Time
	// Failure is how the step's last attempt ended, if there was one.
	Failure string
}

// ProgressOf reads a warm-up pod's status.
func ProgressOf(pod *corev1.Pod) Progress {
	steps, since := strings.Split(pod.Annotations[AnnotationSteps], ","), pod.CreationTimestamp.Time
	// The kubelet may lose the record of an init container that has exited.
	started := slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Running != nil })
	for i, step := range steps {
		var status corev1.ContainerStatus
		if j := slices.IndexFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == step }); j >= 0 {
			status = pod.Status.InitContainerStatuses[j]
		}
		ended := status.State.Terminated
		if ended != nil && ended.ExitCode == 0 {
			since = ended.FinishedAt.Time
			continue
		}
		if started {
			continue
		}
		progress := Progress{Step: step, Number: i + 1, Of: len(steps), Since: since}
		if running := status.State.Running; running != nil {
			progress.Running, progress.Since = true, running.StartedAt.Time
		}
		if ended == nil {
			ended = status.LastTerminationState.Terminated
		}
		if ended != nil && ended.ExitCode != 0 {
			progress.Failure = describe(ended)
		}
		return progress
	}
	return Progress{Done: true, Of: len(steps), Since: since}
}

// State is Waiting, Running or Failed. A step that is being tried again stays Failed until it succeeds.
func (p Progress) State() string {
	switch {
	case p.Failure != "":
		return "Failed"
	case p.Running:
		return "Running"
	}
	return "Waiting"
}

// String says which step a node is at, for a node that is not done.
func (p Progress) String() string {
	at := fmt.Sprintf("step %d of %d, %s, ", p.Number, p.Of, p.Step)
	if p.Failure != "" {
		return at + "failed with " + p.Failure
	}
	return at + "is " + strings.ToLower(p.State())
}

func describe(ended *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("exit code %d", ended.ExitCode)
	if ended.Reason != "" && ended.Reason != "Error" {
		text += " (" + ended.Reason + ")"
	}
	// The message is the end of the log, in which a progress bar ends its lines with a carriage return.
	message := strings.TrimSpace(ended.Message)
	if last := strings.TrimSpace(message[strings.LastIndexAny(message, "\r\n")+1:]); last != "" {
		text += fmt.Sprintf(": %.300s", last)
	}
	return text
}
