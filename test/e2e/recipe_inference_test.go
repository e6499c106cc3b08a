package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestTheInferenceRecipeStartsServersWhereTheWeightsAre(t *testing.T) {
	t.Parallel()
	read := func(name string) string {
		file, err := os.ReadFile("../../examples/gpu-inference/" + name)
		require.NoError(t, err)
		return string(file)
	}
	// Without its windows, the pool is the same at any hour.
	config, _, found := strings.Cut(read("forewarm.yaml"), "    windows:")
	require.True(t, found)
	s := scene.New(t, cluster, "$AUTH\n"+strings.ReplaceAll(config, "namespace: inference", "namespace: $NS"))
	var servers appsv1.Deployment
	here := strings.NewReplacer("inference", s.Namespace, "instance: forewarm", "instance: "+s.Namespace)
	require.NoError(t, yaml.UnmarshalStrict([]byte(here.Replace(read("vllm.yaml"))), &servers))
	var scaled struct {
		Spec struct {
			ScaleTargetRef  struct{ Name string }
			MinReplicaCount int
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read("scaledobject.yaml")), &scaled))

	pod := servers.Spec.Template.Spec
	cluster.SetImage(pod.Containers[0].Image, testcluster.Image{Busy: true})
	group := slowNodeGroup(t, testcluster.Node{
		CPU: "8", Memory: "32Gi", Resources: map[string]string{"nvidia.com/gpu": "1"}, Labels: pod.NodeSelector,
		Taints: []corev1.Taint{{Key: "nvidia.com/gpu", Effect: corev1.TaintEffectNoSchedule}},
	})
	deployments := cluster.Client.AppsV1().Deployments(s.Namespace)
	_, err := deployments.Create(t.Context(), &servers, metav1.CreateOptions{})
	require.NoError(t, err)
	daemon := s.Start()
	daemon.WaitFor("llm", func(c *assert.CollectT, status api.Status) {
		require.NotEmpty(c, status.DaemonSet.Steps)
		assert.Equal(c, "Running", status.DaemonSet.Steps[0].State)
		assert.Zero(c, status.Warm)
	})
	s.WaitForRunning("vllm", 0)

	cluster.SetImage(pod.Containers[0].Image, testcluster.Image{})
	s.WaitForRunning("vllm", scaled.Spec.MinReplicaCount)
	// The spare node is the second, since the first server has taken the first.
	daemon.WaitFor("llm", func(c *assert.CollectT, status api.Status) {
		assert.Equal(c, 1, status.Warm)
		assert.GreaterOrEqual(c, status.DaemonSet.ReadyPods, 2)
	})
	warmNodes := group.Nodes()

	// This is the write that KEDA's HorizontalPodAutoscaler makes.
	_, err = deployments.Patch(t.Context(), scaled.Spec.ScaleTargetRef.Name, types.MergePatchType,
		fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, scaled.Spec.MinReplicaCount+1), metav1.PatchOptions{}, "scale")
	require.NoError(t, err)
	for _, server := range s.WaitForRunning("vllm", scaled.Spec.MinReplicaCount+1) {
		assert.Contains(t, warmNodes, server.Spec.NodeName)
	}
}
