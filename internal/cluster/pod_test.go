package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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

func TestSelectorsMatchAPodAsTheyMatchItsLabels(t *testing.T) {
	for _, own := range []labels.Set{nil, {"app": ""}, {"app": "web"}, {"app.kubernetes.io/name": "app", "myapp": "web", "tier": "app"}, {"a": "1", "app": "web-2"}} {
		pod := PodOf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: own}}, "")
		for _, text := range []string{"app", "!app", "app=", "app=web", "app!=web", "app in (web, web-2),a", "tier=app", "a>0"} {
			selector, err := labels.Parse(text)
			require.NoError(t, err)
			assert.Equal(t, selector.Matches(own), selector.Matches(pod.LabelSet), "%s on %s", text, own)
		}
	}
}
