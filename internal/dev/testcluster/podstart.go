package testcluster

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// backOffAfter is how long a failed pull shows ErrImagePull.
const backOffAfter = time.Second

// podStart takes one pod as far toward Running as its images allow.
type podStart struct {
	pod    *corev1.Pod // a copy, whose status is rewritten
	images map[string]Image
	disk   disk
	now    metav1.Time

	pulling    bool
	retryAfter time.Duration
	events     []*corev1.Event
}

func (s *podStart) advance() {
	status := &s.pod.Status
	idle := "ContainerCreating"
	if len(s.pod.Spec.InitContainers) > 0 {
		idle = "PodInitializing"
	}
	initialized := true
	inits := previous(s.pod.Spec.InitContainers, status.InitContainerStatuses, idle)
	for i, container := range s.pod.Spec.InitContainers {
		if initialized && !inits[i].Ready {
			inits[i] = s.startContainer(inits[i], "spec.initContainers", container.RestartPolicy == nil)
			initialized = inits[i].Ready
		}
	}
	containers := previous(s.pod.Spec.Containers, status.ContainerStatuses, idle)
	next := slices.Clone(containers)
	for i := range next {
		if initialized && !s.pulling && next[i].ImageID == "" {
			next[i] = s.startContainer(next[i], "spec.containers", false)
		}
	}
	// A real kubelet reports nothing new about a pod until its pulls have returned.
	if !s.pulling {
		containers = next
	}
	status.InitContainerStatuses, status.ContainerStatuses = inits, containers
	s.summarize(initialized)
}

func (s *podStart) summarize(initialized bool) {
	status := &s.pod.Status
	ready := !slices.ContainsFunc(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready })
	if ready {
		status.Phase = corev1.PodRunning
	}
	if status.StartTime == nil {
		status.StartTime = &s.now
	}
	s.setCondition(corev1.PodScheduled, true)
	s.setCondition(corev1.PodInitialized, initialized)
	s.setCondition(corev1.ContainersReady, ready)
	s.setCondition(corev1.PodReady, ready)
}

// previous keeps each container's status while its image is the same.
func previous(containers []corev1.Container, known []corev1.ContainerStatus, idle string) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, container := range containers {
		status := corev1.ContainerStatus{Name: container.Name, Image: container.Image, Started: ptr.To(false), State: waiting(idle, "")}
		for _, old := range known {
			if old.Name == container.Name && old.Image == container.Image {
				status = old
			}
		}
		statuses = append(statuses, status)
	}
	return statuses
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func (s *podStart) startContainer(status corev1.ContainerStatus, list string, exits bool) corev1.ContainerStatus {
	field := list + "{" + status.Name + "}"
	for _, image := range append(s.volumeImages(status.Name), status.Image) {
		if state, pulled := s.pull(image, status.State, field); !pulled {
			status.State = state
			return status
		}
	}
	status.ImageID = imageID(status.Image)
	status.ContainerID = fmt.Sprintf("simulated://%s-%s", s.pod.UID, status.Name)
	if image := s.images[status.Image]; exits && (image.Busy || image.ExitCode != 0) {
		return s.unfinished(status, image)
	}
	status.Ready, status.Started = true, ptr.To(!exits)
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: s.now}}
	if exits {
		status.State = corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: s.now, FinishedAt: s.now},
		}
	}
	return status
}

// unfinished gives the status of an init container that keeps running, or keeps failing.
func (s *podStart) unfinished(status corev1.ContainerStatus, image Image) corev1.ContainerStatus {
	switch {
	case image.Busy && status.State.Running == nil:
		status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: s.now}}
	case !image.Busy && status.RestartCount == 0:
		status.RestartCount, status.State = 1, waiting("CrashLoopBackOff", "back-off 10s restarting failed container="+status.Name)
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
			Reason: "Error", ExitCode: image.ExitCode, Message: image.Output, StartedAt: s.now, FinishedAt: s.now,
		}
	}
	return status
}

// volumeImages are those of the image volumes that a container mounts.
func (s *podStart) volumeImages(name string) (images []string) {
	for _, container := range slices.Concat(s.pod.Spec.InitContainers, s.pod.Spec.Containers) {
		for _, volume := range s.pod.Spec.Volumes {
			mounts := slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name })
			if container.Name == name && mounts && volume.Image != nil {
				images = append(images, volume.Image.Reference)
			}
		}
	}
	return images
}

// pull returns the state to report for a container whose image is not there yet.
func (s *podStart) pull(name string, before corev1.ContainerState, field string) (state corev1.ContainerState, pulled bool) {
	image, described := s.images[name]
	pull := s.disk.pull(name, s.now.Time)
	elapsed := s.now.Sub(pull.began)
	if pull.done {
		return state, true
	}
	if described {
		s.record(field, corev1.EventTypeNormal, "Pulling", fmt.Sprintf("Pulling image %q", name))
	}
	switch {
	case image.Hang || elapsed < image.PullTime:
		s.pulling, s.retryAfter = true, image.PullTime-elapsed
		return before, false
	case image.Failure != "":
		s.record(field, corev1.EventTypeWarning, "Failed", fmt.Sprintf("Failed to pull image %q: %s", name, image.Failure))
		if left := image.PullTime + backOffAfter - elapsed; left > 0 {
			s.retryAfter = left
			return waiting("ErrImagePull", image.Failure), false
		}
		return waiting("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %s", name, image.Failure)), false
	case described:
		s.record(field, corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Successfully pulled image %q", name))
	}
	pull.done = true
	return state, true
}

func imageID(image string) string {
	if strings.Contains(image, "@") {
		return image
	}
	repository := image
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		repository = image[:colon]
	}
	return fmt.Sprintf("%s@sha256:%x", repository, sha256.Sum256([]byte(image)))
}

// record names the Event after its content, so a repeat is refused as a duplicate.
func (s *podStart) record(field, kind, reason, message string) {
	digest := sha256.Sum256([]byte(string(s.pod.UID) + field + message))
	s.events = append(s.events, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", s.pod.Name, digest[:8])},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: s.pod.Namespace, Name: s.pod.Name, UID: s.pod.UID, FieldPath: field,
		},
		Source: corev1.EventSource{Component: "kubelet", Host: s.pod.Spec.NodeName},
		Type:   kind, Reason: reason, Message: message, Count: 1, FirstTimestamp: s.now, LastTimestamp: s.now,
	})
}

func (s *podStart) setCondition(kind corev1.PodConditionType, holds bool) {
	conditions := &s.pod.Status.Conditions
	want := corev1.PodCondition{Type: kind, Status: conditionStatus(holds), LastTransitionTime: s.now}
	i := slices.IndexFunc(*conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	switch {
	case i < 0:
		*conditions = append(*conditions, want)
	case (*conditions)[i].Status != want.Status:
		(*conditions)[i] = want
	}
}
