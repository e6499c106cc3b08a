package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPodStartsWithItsFirstContainer(t *testing.T) {
	running := corev1.ContainerStatus{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Unix(200, 0)}}}
	ended := corev1.ContainerStatus{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: metav1.Unix(150, 0)}}}
	pulling := corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}
	restarted := running
	restarted.RestartCount = 1
	for name, c := range map[string]struct {
		containers []corev1.ContainerStatus
		want       int64
	}{
		"one runs":                {[]corev1.ContainerStatus{pulling, running}, 200},
		"an earlier one is over":  {[]corev1.ContainerStatus{running, ended}, 150},
		"it never starts":         {[]corev1.ContainerStatus{pulling}, 0},
		"a restart is no start":   {[]corev1.ContainerStatus{restarted}, 0},
		"it has no status so far": {nil, 0},
	} {
		assert.Equal(t, c.want, PodOf(&corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: c.containers}}, "").FirstStart, name)
	}
}
