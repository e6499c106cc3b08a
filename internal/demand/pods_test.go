package demand

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

func cpuAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func jobPod(name string, requests corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "job"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "job", Image: "job", Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

func TestPodsAreCountedByHowManyFit(t *testing.T) {
	for name, c := range map[string]struct {
		pods          int
		each, profile corev1.ResourceList
		want          int
	}{
		"one fits, however much is left": {10, cpuAndMemory("2.1", "0"), cpuAndMemory("3.5", "8Gi"), 10},
		"two fit":                        {20, cpuAndMemory("1.5", "0"), cpuAndMemory("3.5", "8Gi"), 10},
		"a part rounds up":               {1, cpuAndMemory("0.1", "0"), cpuAndMemory("3.5", "8Gi"), 1},
		"the tighter resource decides":   {8, cpuAndMemory("0.1", "3Gi"), cpuAndMemory("3.5", "8Gi"), 4},
		"an oversized pod is a ratio":    {2, cpuAndMemory("5", "0"), cpuAndMemory("2", "8Gi"), 5},
		"thirds add up to a whole":       {30, cpuAndMemory("0.1", "0"), cpuAndMemory("0.3", "8Gi"), 10},
		"a pod with no requests is none": {50, nil, cpuAndMemory("2", "8Gi"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			pods := map[podName]*realPod{}
			for i := range c.pods {
				pods[podName{name: strconv.Itoa(i)}] = trimPod(jobPod("", c.each))
			}
			assert.Equal(t, c.want, podScale{profile: c.profile}.count(pods).All)
		})
	}
}

func TestOnlyPodsThatBringANodeAreReal(t *testing.T) {
	cluster := testcluster.New(t, testcluster.Options{NoControllers: true, NoScheduler: true})
	here, elsewhere, profile := cluster.Namespace(t), cluster.Namespace(t), cpuAndMemory("1", "1Gi")
	hard := &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
		TopologyKey:   corev1.LabelHostname,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{provisioner.LabelImagesReady: provisioner.ImagesReady}},
	}}}}
	for name, change := range map[string]func(*corev1.Pod){
		"real-unscheduled": func(*corev1.Pod) {},
		"real-placed-hard": func(p *corev1.Pod) { p.Spec.Affinity, p.Spec.NodeName = hard, "node" },
		"real-elsewhere":   func(p *corev1.Pod) { p.Namespace = elsewhere },
		"waiting-hard":     func(p *corev1.Pod) { p.Spec.Affinity = hard },
		"gated":            func(p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} },
		"other-app":        func(p *corev1.Pod) { p.Labels["app"] = "other" },
		"placeholder":      func(p *corev1.Pod) { p.Labels[provisioner.LabelRole] = provisioner.RolePlaceholder },
		"of-daemonset": func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: "1", Controller: new(true)}}
		},
	} {
		pod := jobPod(name, profile)
		pod.Namespace = here
		change(pod)
		_, err := cluster.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		require.NoError(t, err)
	}

	pods := NewPods(t.Context(), cluster.Client, func(string) {}, noSlots)
	observe := func(namespaces ...string) (seen Observations) {
		needs := NeedsOf(config.Pool{
			Name: "ci", Policy: scheduler.Policy{Floor: 1}, Spec: provisioner.Spec{Requests: profile},
			PodSelector: labels.SelectorFromSet(labels.Set{"app": "job"}), PodNamespaces: namespaces,
		}, nil)
		pods.Watch(needs)
		pods.Read(needs, time.Time{}, &seen)
		return seen
	}
	expect := func(all, unplaced int, namespaces ...string) {
		t.Helper()
		testcluster.Eventually(t, func(c *assert.CollectT) {
			seen := observe(namespaces...)
			require.Empty(c, seen.Failures)
			assert.Equal(c, map[string]PodCount{"": {all, unplaced}}, seen.Pods)
		})
	}
	patch := func(name, body string, subresources ...string) {
		_, err := cluster.Client.CoreV1().Pods(here).Patch(t.Context(), name, types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresources...)
		require.NoError(t, err)
	}
	expect(3, 2)
	expect(2, 1, here)
	patch("gated", `{"spec":{"schedulingGates":null}}`)
	expect(3, 2, here)
	patch("real-placed-hard", `{"status":{"phase":"Succeeded"}}`, "status")
	expect(2, 2, here)
	patch("gated", `{"metadata":{"labels":{"app":"other"}}}`)
	expect(1, 1, here)

	// More than one page of a list.
	const crowded = "crowded"
	require.NoError(t, cluster.CreateNamespace(t.Context(), crowded, nil))
	var creators errgroup.Group
	creators.SetLimit(8)
	for i := range 260 {
		creators.Go(func() error {
			_, err := cluster.Client.CoreV1().Pods(crowded).Create(t.Context(), jobPod("many"+strconv.Itoa(i), profile), metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(t, creators.Wait())
	expect(260, 260, crowded)
	expect(1, 1, here)

	cluster.StopAPIServer()
	testcluster.Eventually(t, func(c *assert.CollectT) {
		seen := observe(here)
		require.Len(c, seen.Failures, 1)
		assert.Contains(c, seen.Failures[0].Message, "connection refused")
		assert.Nil(c, seen.Pods, "unknown is not zero")
	})
	require.NoError(t, cluster.StartAPIServer(context.Background()))
	expect(1, 1, here)

	pods.Watch(Needs{Pool: config.Pool{Name: "ci"}})
	assert.Empty(t, pods.scopes, "nothing is watched that no pool needs")
}
