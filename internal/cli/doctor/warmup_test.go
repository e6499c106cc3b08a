package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/provisioner"
)

func TestTheStepThatEachNodeIsAt(t *testing.T) {
	node := labelled("team", "shop")
	node.Name = "gpu-a"
	f := newFixture(t, node)
	control.SetImage("doctor-fetch", testcluster.Image{Busy: true})
	control.SetImage("doctor-unpack", testcluster.Image{ExitCode: 3, Output: "no space left"})
	f.pool(shopNodes + "warmup: {steps: [{name: weights, image: doctor-fetch}, {name: unpack, image: doctor-unpack}]}")
	// With no scheduler here, a DaemonSet's own pod would get no node.
	pod := provisioner.Render(provisioner.Owner{}, f.options.Pools[0].Spec, 0).Warmup.Spec.Template
	pod.Name, pod.Namespace, pod.Spec.NodeName, pod.Spec.PriorityClassName = "steps", f.namespace, node.Name, ""
	_, err := control.Client.CoreV1().Pods(f.namespace).Create(t.Context(), &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, metav1.CreateOptions{})
	require.NoError(t, err)
	f.finds("warning warmup … on gpu-a, step 1 of 2, weights, is running")
	control.SetImage("doctor-fetch", testcluster.Image{})
	f.finds("error warmup … on gpu-a, step 2 of 2, unpack, failed with exit code 3: no space left … [ImageCacheDegraded]")
}
