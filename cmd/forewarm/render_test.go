package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestRenderPrintsTheCountOfTheGivenTime(t *testing.T) {
	for at, want := range map[string]int32{"2027-01-08T12:00:00Z": 5, "2027-01-09": 0, "2027-01-10T23:55": 5} {
		got := forewarm(t, "render", "-c", "../../examples/weekdays.yaml", "-n", "warm", "--instance", "blue", "--at", at)
		documents := strings.Split(got.stdout, "---\n")
		require.Len(t, documents, 3, got.stderr)
		assert.Contains(t, documents[1], "kind: PriorityClass")

		var deployment appsv1.Deployment
		require.NoError(t, yaml.UnmarshalStrict([]byte(documents[2]), &deployment))
		assert.Equal(t, "warm/c3pp-web", deployment.Namespace+"/"+deployment.Name)
		assert.Equal(t, "blue", deployment.Labels["forewarm.io/instance"])
		assert.Equal(t, "warm", deployment.Annotations["forewarm.io/home"])
		assert.Equal(t, want, *deployment.Spec.Replicas, at)
	}
}

func TestRenderGuessesNoHome(t *testing.T) {
	got := forewarm(t, "render", "-c", "../../examples/weekdays.yaml")
	assert.Contains(t, got.stdout, "namespace: default")
	assert.NotContains(t, got.stdout, "forewarm.io/home")
}

func TestRenderListsEachObjectOnceAndExplainsWhatItLeavesOut(t *testing.T) {
	path := writeFile(t, "forewarm.yaml", `namespace: warm
calendars: {gone: {ics: gone.ics}}
pools:
  - {name: a, hardwareProfile: {cpu: 1}, nodeCount: 2, windows: [{calendar: gone, nodeCount: 9}]}
  - {name: b, hardwareProfile: {cpu: 1}, namespace: shop, backend: capacityBuffer, images: [shop]}
  - {name: c, workload: {kind: Deployment, name: shop}}`)

	got := forewarm(t, "render", "-c", path, "-o", "table")
	assert.Equal(t, `KIND            NAMESPACE  NAME                  REPLICAS
PriorityClass   -          forewarm-placeholder  -
PriorityClass   -          forewarm-image-cache  -
Deployment      warm       c3pp-a                2
PodTemplate     shop       c3pp-b                -
CapacityBuffer  shop       c3pp-b                0
DaemonSet       shop       c3pp-b-images         -
`, got.stdout)
	assert.Zero(t, got.status)
	assert.Contains(t, got.stderr, "pool c is left out: it takes its shape from Deployment shop, which needs the cluster")
	assert.Contains(t, got.stderr, "without the events of calendar gone")

	var list corev1.List
	require.NoError(t, json.Unmarshal([]byte(forewarm(t, "render", "-c", path, "-o", "json").stdout), &list))
	assert.Equal(t, "List", list.Kind)
	assert.Equal(t, 6, len(list.Items))

	got = forewarm(t, "render", "-c", path, "--pool", "c")
	assert.Equal(t, exitFailure, got.status)
	assert.Empty(t, got.stdout)
}
