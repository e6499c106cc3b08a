package fit_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/fit"
)

// draws makes random nodes and pods. Round amounts make exact fits common, which is where a count would be off by one.
type draws struct{ *rand.Rand }

func pick[T any](d draws, values ...T) T { return values[d.IntN(len(values))] }

func (d draws) node(group string) testcluster.Node {
	node := testcluster.Node{
		CPU: pick(d, "900m", "1", "2", "3920m"), Memory: pick(d, "2Gi", "3G", "4Gi", "7500Mi"),
		Resources: map[string]string{"pods": pick(d, "3", "4", "6", "12"), "nvidia.com/gpu": pick(d, "0", "2", "8", "8")},
		Labels:    map[string]string{"group": group, "disk": pick(d, "ssd", "ssd", "hdd"), "generation": strconv.Itoa(d.IntN(4))},
	}
	if d.IntN(3) == 0 {
		node.Taints = []corev1.Taint{{Key: "dedicated", Value: pick(d, "ci", "ml"), Effect: pick(d, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule)}}
	}
	return node
}

func (d draws) container(name string) corev1.Container {
	size := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(pick(d, "0", "100m", "100m", "250m", "300m", "500m")),
		corev1.ResourceMemory: resource.MustParse(pick(d, "0", "256Mi", "500M", "512Mi", "1Gi")),
	}
	container := corev1.Container{Name: name, Image: "app", Resources: pick(d, corev1.ResourceRequirements{Requests: size}, corev1.ResourceRequirements{Limits: size})}
	if d.IntN(8) == 0 {
		container.Resources.Limits = size.DeepCopy()
		container.Resources.Limits["nvidia.com/gpu"] = resource.MustParse("1")
	}
	return container
}

func (d draws) pod(group string) corev1.PodSpec {
	pod := corev1.PodSpec{NodeSelector: map[string]string{"group": group}, Containers: []corev1.Container{d.container("main")}}
	for i := range pick(d, 0, 0, 1, 2) {
		init := d.container(fmt.Sprint("init", i))
		init.RestartPolicy = pick(d, nil, new(corev1.ContainerRestartPolicyAlways))
		pod.InitContainers = append(pod.InitContainers, init)
	}
	if d.IntN(5) == 0 {
		pod.NodeSelector["disk"] = "ssd"
	}
	if d.IntN(4) == 0 {
		generation := corev1.NodeSelectorRequirement{Key: "generation", Operator: pick(d, corev1.NodeSelectorOpGt, corev1.NodeSelectorOpNotIn), Values: []string{"0"}}
		pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{generation}}},
		}}}
	}
	pod.Tolerations = pick(d, nil, nil, []corev1.Toleration{{Key: "dedicated", Value: "ci"}}, []corev1.Toleration{{Operator: corev1.TolerationOpExists}})
	return pod
}

// Each case offers the scheduler more copies of a pod than should fit on a few nodes, and compares where it puts them.
func TestTheSchedulerStartsAsManyAsFit(t *testing.T) {
	const cases, surplus = 40, 2
	kube := testcluster.New(t, testcluster.Options{NoControllers: true})
	ctx, pods := t.Context(), kube.Client.CoreV1().Pods(kube.Namespace(t))
	create := func(group string, spec corev1.PodSpec) {
		_, err := pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "p-", Labels: map[string]string{"group": group}}, Spec: spec}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	wants, specs, verdicts := make([]map[string]int, cases), make([]corev1.PodSpec, cases), map[string]int{}
	for seed := range cases {
		d, group := draws{rand.New(rand.NewPCG(uint64(seed), 1))}, strconv.Itoa(seed)
		specs[seed] = d.pod(group)
		pod := fit.PodOf(specs[seed])
		wants[seed] = map[string]int{"": surplus}
		for range 3 {
			name, err := kube.AddNode(ctx, d.node(group))
			require.NoError(t, err)
			patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, d.IntN(8) == 0)
			node, err := kube.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
			require.NoError(t, err)
			free := fit.AmountsOf(node.Status.Allocatable)
			for range d.IntN(3) {
				resident := d.pod(group)
				resident.NodeName, resident.NodeSelector, resident.Affinity = node.Name, nil, nil
				if one := fit.PodOf(resident); one.Count(free) > 0 {
					create("resident", resident)
					free = fit.Free(free, one.Requests)
				}
			}
			switch count := pod.Count(free); {
			case !pod.Suits(node):
				verdicts["unsuited"]++
			case count == 0:
				verdicts["full"]++
			default:
				wants[seed][node.Name] = count
				verdicts[map[bool]string{true: "out of slots", false: "out of resources"}[count < fit.Count(pod.Requests, free)]]++
			}
		}
	}
	assert.Len(t, verdicts, 4, "the cases reach each verdict: %v", verdicts)

	// A copy that came before the scheduler had seen a node's cordon could be bound there.
	awaitScheduler(t, kube, pods)
	for seed, want := range wants {
		for _, count := range want {
			for range count {
				create(strconv.Itoa(seed), specs[seed])
			}
		}
	}
	for seed, want := range wants {
		testcluster.Eventually(t, func(c *assert.CollectT) {
			list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "group=" + strconv.Itoa(seed)})
			require.NoError(c, err)
			got := map[string]int{}
			for _, pod := range list.Items {
				require.True(c, pod.Spec.NodeName != "" || cluster.PodOf(&pod, "").IsUnschedulable(), "the scheduler has tried %s", pod.Name)
				got[pod.Spec.NodeName]++
			}
			assert.Equal(c, want, got, "seed %d", seed)
		})
	}
}

// awaitScheduler returns once the scheduler knows all earlier changes to nodes, which it reads in order.
func awaitScheduler(t *testing.T, kube *testcluster.Cluster, pods typedv1.PodInterface) {
	marker := map[string]string{"marker": "last"}
	kube.Node(t, testcluster.Node{Labels: marker})
	pod, err := pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "marker-"}, Spec: corev1.PodSpec{NodeSelector: marker, Containers: []corev1.Container{{Name: "main", Image: "app"}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	testcluster.Eventually(t, func(c *assert.CollectT) {
		live, err := pods.Get(t.Context(), pod.Name, metav1.GetOptions{})
		require.NoError(c, err)
		assert.NotEmpty(c, live.Spec.NodeName)
	})
}
