package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestTheRunnersRecipeStartsRunnersOnWarmNodes(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("../../examples/github-runners/forewarm.yaml")
	require.NoError(t, err)
	// Without its windows, the pool is the same at any hour.
	config, _, found := strings.Cut(string(file), "    windows:")
	require.True(t, found)
	s := scene.New(t, cluster, "$AUTH\n"+strings.ReplaceAll(config, "arc-runners", "$NS"))

	file, err = os.ReadFile("../../examples/github-runners/runner-values.yaml")
	require.NoError(t, err)
	var values struct {
		MinRunners, MaxRunners int
		Template               corev1.PodTemplateSpec
	}
	require.NoError(t, yaml.UnmarshalStrict(file, &values))
	runner := &corev1.Pod{ObjectMeta: values.Template.ObjectMeta, Spec: values.Template.Spec}
	runner.GenerateName = "runner-"

	group := slowNodeGroup(t, testcluster.Node{
		Labels: map[string]string{"pool": "runners"}, Taints: []corev1.Taint{{Key: "runners", Effect: corev1.TaintEffectNoSchedule}},
	})
	daemon := s.Start()
	daemon.WaitForWarm("runners", 1)
	daemon.Must(t, http.MethodPut, "/api/v1/pools/runners/holds/run-1", `{"floor": 3, "ttl": "30m"}`)
	daemon.WaitForWarm("runners", 3)
	warmNodes := group.Nodes()
	assert.Contains(t, daemon.Must(t, http.MethodGet, "/api/v1/pools/runners", ""), `"images":["`+runner.Spec.Containers[0].Image+`"]`)

	s.CreatePods(2, runner)
	for _, pod := range s.WaitForRunning("github-runner", 2) {
		assert.Contains(t, warmNodes, pod.Spec.NodeName)
	}
	s.WaitForCount("runners", 1)
}
