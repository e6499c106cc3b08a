package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/provisioner"
)

func amounts(list corev1.ResourceList) map[string]string {
	texts := map[string]string{}
	for name, amount := range list {
		texts[string(name)] = amount.String()
	}
	return texts
}

func TestFieldsWrittenInThePoolWin(t *testing.T) {
	set := &appsv1.StatefulSet{}
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
metadata: {namespace: shop, name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    spec:
      priorityClassName: high
      nodeSelector: {tier: db, disk: ssd}
      tolerations: [{key: db, operator: Exists}]
      imagePullSecrets: [{name: pull}]
      initContainers: [{image: "db:1"}]
      containers: [{image: "db:1", resources: {requests: {cpu: 1, memory: 4Gi}}}, {image: "agent:2"}]`), set))
	filled := func(fields string) config.Pool {
		file, err := config.Parse("test.yaml", []byte("pools: [{name: db, workload: {kind: StatefulSet, namespace: shop, name: db}, "+fields+"}]"))
		require.NoError(t, err)
		pool, _ := file.Resolve("db", nil)
		return From(set).Shape.Fill(pool)
	}

	plain := filled("limits: {memory: 9Gi}")
	assert.Equal(t, []string{"db:1", "agent:2"}, plain.Spec.Cache.Images)
	assert.Equal(t, set.Spec.Template.Spec.Tolerations, plain.Spec.Tolerations)
	assert.Equal(t, set.Spec.Template.Spec.ImagePullSecrets, plain.Spec.ImagePullSecrets)
	assert.Empty(t, plain.Spec.PriorityClassName)
	assert.Equal(t, "app=db", plain.PodSelector.String())
	assert.Equal(t, []string{"shop"}, plain.PodNamespaces)
	assert.Equal(t, new(2), plain.Policy.Limit)

	written := filled("hardwareProfile: {cpu: 3}, nodeSelector: {tier: warm}, tolerations: [], images: [], podSelector: role=primary")
	assert.Equal(t, map[string]string{"cpu": "3", "memory": "4Gi"}, amounts(written.Spec.Requests))
	assert.Equal(t, map[string]string{"tier": "warm", "disk": "ssd"}, written.Spec.NodeSelector)
	assert.Empty(t, written.Spec.Tolerations)
	assert.Empty(t, written.Spec.Cache.Images)
	assert.Equal(t, "role=primary", written.PodSelector.String())
}

func TestWhatAWorkloadNeedsOfANodeIsCopiedOrReported(t *testing.T) {
	follow := func(pod string, spec provisioner.Spec) (provisioner.Spec, string) {
		deployment := &appsv1.Deployment{}
		require.NoError(t, yaml.UnmarshalStrict([]byte(`{metadata: {namespace: ml, name: llm}, spec: {template: {spec: {containers: [{image: vllm}], `+pod+`}}}}`), deployment))
		shape := From(deployment).Shape
		pool := shape.Fill(config.Pool{Workload: &config.Workload{Kind: "Deployment", Namespace: "ml", Name: "llm"}, Spec: spec})
		return pool.Spec, shape.Uncopied(pool).Reason
	}
	const template = "resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]"
	beside := provisioner.Spec{Namespace: "ml"}

	spec, reason := follow(template+", runtimeClassName: nvidia, volumes: [{name: a, image: {reference: weights}}, {name: b, emptyDir: {}}]", beside)
	assert.Equal(t, []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("one-gpu")}}, spec.ResourceClaims)
	assert.Equal(t, "nvidia", spec.RuntimeClassName)
	assert.Equal(t, []string{"weights"}, spec.Cache.VolumeImages)
	assert.Empty(t, reason)

	for name, test := range map[string]struct {
		pod    string
		spec   provisioner.Spec
		reason string
	}{
		"a template in another namespace": {template, provisioner.Spec{Namespace: "ops"}, "ClaimTemplate"},
		"a template, with no pods":        {template, provisioner.Spec{Namespace: "ml", Backend: provisioner.BackendCapacityBuffer}, "ClaimTemplate"},
		"a shared claim":                  {"resourceClaims: [{name: gpu, resourceClaimName: ours}]", beside, "SharedClaim"},
		"images for Windows":              {"os: {name: windows}", provisioner.Spec{Cache: provisioner.ImageCache{Images: []string{"a"}}}, "Windows"},
	} {
		spec, reason := follow(test.pod, test.spec)
		assert.Empty(t, spec.ResourceClaims, name)
		assert.Equal(t, test.reason, reason, name)
	}

	spec, reason = follow("nodeSelector: {kubernetes.io/os: windows}", beside)
	assert.Empty(t, spec.Cache.Images, "a Windows workload's images are not taken")
	assert.Empty(t, reason)
}
