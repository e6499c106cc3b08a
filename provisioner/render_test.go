package provisioner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func gpuSpec() Spec {
	return Spec{
		Name: "llm", Namespace: "ml",
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4"), "nvidia.com/gpu": resource.MustParse("1")},
		Cache:    ImageCache{Images: []string{"model:1", "tool@sha256:abc"}, IdleImage: "forewarm:1"},
	}
}

func TestListIsInApplyOrder(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Spec)
		kinds  []string
	}{
		"by default":            {func(*Spec) {}, []string{"PriorityClass", "PriorityClass", "Deployment", "DaemonSet"}},
		"with no images":        {func(s *Spec) { s.Cache.Images = nil }, []string{"PriorityClass", "Deployment"}},
		"with the user's class": {func(s *Spec) { s.PriorityClassName = "mine" }, []string{"PriorityClass", "Deployment", "DaemonSet"}},
		"with a buffer": {
			func(s *Spec) { s.Backend = BackendCapacityBuffer }, []string{"PriorityClass", "PriorityClass", "PodTemplate", "CapacityBuffer", "DaemonSet"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			spec := gpuSpec()
			test.change(&spec)
			var kinds []string
			for _, object := range Render(Owner{}, spec, 1).List() {
				kinds = append(kinds, object.GetObjectKind().GroupVersionKind().Kind)
			}
			assert.Equal(t, test.kinds, kinds)
		})
	}
}

func TestAPlaceholderIsItsProfileWithOrWithoutImages(t *testing.T) {
	for _, onPlaceholders := range []bool{false, true} {
		spec := gpuSpec()
		spec.Cache.OnPlaceholders = onPlaceholders
		placeholder := &corev1.Pod{Spec: Render(Owner{}, spec, 1).Deployment.Spec.Template.Spec}
		want := spec.Requests.DeepCopy()
		if onPlaceholders {
			want[corev1.ResourceMemory] = resource.Quantity{}
		}
		assert.True(t, equality.Semantic.DeepEqual(want, resourcehelper.PodRequests(placeholder, resourcehelper.PodResourcesOptions{})))
		assert.True(t, equality.Semantic.DeepEqual(want, resourcehelper.PodLimits(placeholder, resourcehelper.PodResourcesOptions{})))
	}
}

func TestWhereCachePodsRun(t *testing.T) {
	const zone = corev1.LabelTopologyZone
	eitherTeam := &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{hasLabel("team", "a")}},
		{MatchExpressions: []corev1.NodeSelectorRequirement{hasLabel("team", "b")}},
	}}}
	for name, test := range map[string]struct {
		selector map[string]string
		affinity *corev1.NodeAffinity
		zones    []string
		node     map[string]string
		runs     bool
	}{
		"a GPU pool's run on GPU nodes":   {node: map[string]string{"cloud.google.com/gke-accelerator": "nvidia-l4"}, runs: true},
		"and on no others":                {node: map[string]string{}},
		"a selector replaces GPU labels":  {selector: map[string]string{"rack": "7"}, node: map[string]string{"rack": "7"}, runs: true},
		"zones narrow GPU labels":         {zones: []string{"x"}, node: map[string]string{"nvidia.com/gpu.present": "true", zone: "y"}},
		"zones narrow every alternative":  {affinity: eitherTeam, zones: []string{"x"}, node: map[string]string{"team": "b", zone: "y"}},
		"zones leave the alternatives be": {affinity: eitherTeam, zones: []string{"x"}, node: map[string]string{"team": "b", zone: "x"}, runs: true},
	} {
		t.Run(name, func(t *testing.T) {
			spec := gpuSpec()
			spec.NodeSelector, spec.NodeAffinity, spec.Zones = test.selector, test.affinity, test.zones
			n := &corev1.Node{}
			n.Labels = test.node
			n.Labels[corev1.LabelOSStable] = "linux"
			runs, err := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: Render(Owner{}, spec, 1).DaemonSet.Spec.Template.Spec}).Match(n)
			require.NoError(t, err)
			assert.Equal(t, test.runs, runs)
		})
	}
	assert.Len(t, eitherTeam.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions, 1, "the spec is not changed")
	assert.Nil(t, Render(Owner{}, gpuSpec(), 1).Deployment.Spec.Template.Spec.Affinity, "GPU labels would stop a scale-up from zero")
}

func TestPodLabelsCannotReplaceOurs(t *testing.T) {
	spec := gpuSpec()
	spec.PodLabels = map[string]string{LabelPool: "other", LabelImagesReady: ImagesReady, "team": "ml"}
	assert.Equal(t, map[string]string{LabelInstance: "forewarm", LabelPool: "llm", LabelRole: RolePlaceholder, "team": "ml", "sidecar.istio.io/inject": "false"},
		Render(Owner{}, spec, 1).Deployment.Spec.Template.Labels)
}

func TestNeitherRenderedObjectsNorACachePodCanChangeTheSpec(t *testing.T) {
	spec, tolerations := gpuSpec(), append(make([]corev1.Toleration, 0, 8), corev1.Toleration{Key: "dedicated"})
	spec.Tolerations, spec.ImagePullSecrets = tolerations, []corev1.LocalObjectReference{{Name: "registry"}}
	spec.Warmup.Steps = []WarmupStep{{Container: corev1.Container{Name: "fetch"}}}
	delete(spec.Requests, "nvidia.com/gpu") // so that no toleration is added
	for _, spec.Backend = range []Backend{BackendDeployment, BackendCapacityBuffer, backendPerNode} {
		objects := Render(Owner{}, spec, 1)
		for _, pod := range []corev1.PodSpec{objects.Placeholder().Spec, objects.DaemonSet.Spec.Template.Spec, objects.Warmup.Spec.Template.Spec} {
			pod.Tolerations[0].Key, pod.ImagePullSecrets[0].Name = "edited", "edited"
		}
	}
	(&imageCache{view: &view{spec: spec}}).cachePod()
	assert.Equal(t, []corev1.Toleration{{Key: "dedicated"}, {}}, tolerations[:2])
	assert.Equal(t, "registry", spec.ImagePullSecrets[0].Name)
}

func TestOnlyRefreshedTagsAreAlwaysPulled(t *testing.T) {
	spec := gpuSpec()
	spec.Cache.Images = append(spec.Cache.Images, "model:1") // a repeat gets no container
	policies := func() (policies []corev1.PullPolicy) {
		for _, c := range Render(Owner{}, spec, 1).DaemonSet.Spec.Template.Spec.Containers {
			policies = append(policies, c.ImagePullPolicy)
		}
		return policies
	}
	assert.Equal(t, []corev1.PullPolicy{corev1.PullIfNotPresent, corev1.PullIfNotPresent}, policies())
	spec.Cache.RefreshInterval = time.Hour
	assert.Equal(t, []corev1.PullPolicy{corev1.PullAlways, corev1.PullIfNotPresent}, policies())
}
