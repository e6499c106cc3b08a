package provisioner

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func TestNodeRoomIsWhatTheDaemonSetsLeaveOnEachKindOfNode(t *testing.T) {
	f := newFixture(t)
	f.target.Spec.FillNode, f.skew = true, nodeSettling+time.Second
	own := f.target.Spec.NodeSelector
	until := func(nodes int, smallest, largest string) {
		f.eventually(func(c *assert.CollectT) {
			room := f.NodeRoom(f.target.Spec, f.now())
			text := func(list corev1.ResourceList) string {
				return fmt.Sprint(list.Cpu(), list.Memory(), list.Name("nvidia.com/gpu", resource.DecimalSI), len(list))
			}
			assert.True(c, room.Known)
			assert.Equal(c, []any{nodes, smallest, largest}, []any{room.Nodes, text(room.Smallest.List()), text(room.Largest.List())})
		})
	}
	kube.Node(t, testcluster.Node{CPU: "1"})
	kube.Node(t, testcluster.Node{CPU: "1", Labels: own, Taints: []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}})
	until(0, "0 0 0 0", "0 0 0 0")

	kube.Node(t, testcluster.Node{CPU: "8", Memory: "32Gi", Labels: own, Resources: map[string]string{"nvidia.com/gpu": "2", "example.org/fuse": "9"}})
	agent := Render(Owner{Instance: "agent"}, Spec{Name: "agent", Namespace: f.namespace, NodeSelector: own, Cache: ImageCache{Images: []string{"agent"}, IdleImage: "idle"}}, 0).DaemonSet
	agent.Spec.Template.Spec.PriorityClassName = ""
	agent.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m"), corev1.ResourceMemory: resource.MustParse("1Gi")},
	}
	create(t, kube.Client.AppsV1().DaemonSets(f.namespace), agent)
	f.runWorkload(f.namespace, nil)
	until(1, "7750m 31Gi 2 3", "7750m 31Gi 2 3")

	kube.Node(t, testcluster.Node{CPU: "4", Memory: "16Gi", Labels: own})
	f.eventually(func(c *assert.CollectT) {
		assert.Equal(c, "3750m", new(f.NodeRoom(f.target.Spec, f.now()).Smallest.List()[corev1.ResourceCPU]).String())
	})
	f.target.Spec.Requests["nvidia.com/gpu"] = resource.MustParse("1")
	until(1, "7750m 31Gi 2 3", "7750m 31Gi 2 3")

	f.skew = -time.Hour
	young := f.NodeRoom(f.target.Spec, f.now())
	assert.Zero(t, young.Nodes)
	assert.True(t, young.RecheckAt.After(f.now()))
}
