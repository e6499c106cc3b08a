package testcluster

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

var cluster *Cluster

func TestMain(m *testing.M) { Main(m, &cluster, Options{}) }

func own(namespace string) map[string]string { return map[string]string{"test": namespace} }

func podOf(namespace, name, cpu string, images ...string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: own(namespace)},
		Spec:       corev1.PodSpec{NodeSelector: own(namespace)},
	}
	for i, image := range images {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fmt.Sprint("c", i), Image: image})
	}
	pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse(cpu)}
	return pod
}

func create(t *testing.T, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	created, err := cluster.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	require.NoError(t, err)
	return created
}

// await waits until each container is "running", or is waiting for the given reason.
func await(t *testing.T, pod *corev1.Pod, want ...string) {
	t.Helper()
	Eventually(t, func(c *assert.CollectT) {
		live, err := cluster.Client.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
		require.NoError(c, err)
		var got []string
		for _, status := range live.Status.ContainerStatuses {
			if status.State.Running != nil && status.ImageID != "" {
				got = append(got, "running")
			} else {
				got = append(got, status.State.Waiting.Reason)
			}
		}
		assert.Equal(c, want, got)
	})
}

func TestLauncherBuysExactlyWhatPendingPodsNeedAndRemovesEmptyNodes(t *testing.T) {
	t.Parallel()
	namespace := cluster.Namespace(t)
	tainted := cluster.NodeGroup(t, NodeGroup{
		Node: Node{Labels: own(namespace), Taints: []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}},
	})
	group := cluster.NodeGroup(t, NodeGroup{
		Node: Node{Labels: own(namespace)}, Zones: []string{"a", "b"}, Delay: time.Second, RemoveAfter: time.Second,
	})
	var pods []*corev1.Pod
	for i := range 5 {
		pods = append(pods, create(t, podOf(namespace, fmt.Sprint("p", i), "2", "app")))
	}
	create(t, podOf(namespace, "too-big", "5", "app"))
	for _, pod := range pods {
		await(t, pod, "running")
	}
	assert.Equal(t, 3, group.Launches())
	assert.Zero(t, tainted.Launches())

	require.NoError(t, cluster.Client.CoreV1().Pods(namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	Eventually(t, func(c *assert.CollectT) { assert.Empty(c, group.Nodes()) })
}

func TestLauncherKeepsApartPodsThatRepelEachOther(t *testing.T) {
	t.Parallel()
	namespace := cluster.Namespace(t)
	group := cluster.NodeGroup(t, NodeGroup{Node: Node{Labels: own(namespace)}})
	for i := range 2 {
		pod := podOf(namespace, fmt.Sprint("p", i), "1", "app")
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: own(namespace)}},
			},
		}}
		await(t, create(t, pod), "running")
	}
	assert.Equal(t, 2, group.Launches())
}

func TestFailingImageSparesTheOthersAndHangingOneDoesNot(t *testing.T) {
	t.Parallel()
	namespace := cluster.Namespace(t)
	cluster.Node(t, Node{Labels: own(namespace)})
	bad, slow := namespace+"/bad", namespace+"/slow"
	cluster.SetImage(bad, Image{Failure: "not found"})
	cluster.SetImage(slow, Image{Hang: true})
	failing, hanging := create(t, podOf(namespace, "failing", "1", bad, "app")), create(t, podOf(namespace, "hanging", "1", slow, "app"))

	await(t, failing, "ImagePullBackOff", "running")
	await(t, hanging, "ContainerCreating", "ContainerCreating")
	events, err := cluster.Client.CoreV1().Events(namespace).
		List(t.Context(), metav1.ListOptions{FieldSelector: "reason=Pulling,involvedObject.name=hanging"})
	require.NoError(t, err)
	require.Len(t, events.Items, 1)
	assert.Contains(t, events.Items[0].Message, slow)

	cluster.SetImage(bad, Image{})
	cluster.SetImage(slow, Image{PullTime: 2 * time.Second})
	await(t, failing, "running", "running")
	await(t, hanging, "running", "running")
}

func TestServiceAccountHasOnlyItsOwnRights(t *testing.T) {
	t.Parallel()
	namespace := cluster.Namespace(t)
	identity, err := cluster.ServiceAccount(t.Context(), namespace, "nobody")
	require.NoError(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", identity.Kubeconfig)
	require.NoError(t, err)
	_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
	assert.True(t, apierrors.IsForbidden(err), "got %v", err)
}

func TestDataOutlivesARestartOfEtcdAndTheAPIServer(t *testing.T) {
	t.Parallel()
	c := New(t, Options{NoControllers: true, NoScheduler: true})
	namespace := c.Namespace(t)
	c.StopAPIServer()
	c.StopEtcd()
	_, err := c.Client.CoreV1().Namespaces().Get(t.Context(), namespace, metav1.GetOptions{})
	require.Error(t, err)

	require.NoError(t, c.StartEtcd(t.Context()))
	require.NoError(t, c.StartAPIServer(t.Context()))
	_, err = c.Client.CoreV1().Namespaces().Get(t.Context(), namespace, metav1.GetOptions{})
	assert.NoError(t, err)
}

func TestPrometheusKeepsWeeksOfHistoryAcrossARestart(t *testing.T) {
	t.Parallel()
	prometheus := NewPrometheus(t, PrometheusOptions{})
	now := time.Now()
	for _, name := range []string{"first", "second"} {
		series := Series{Name: "demand", Labels: map[string]string{"app": name}}
		for minute := range 30000 {
			series.Samples = append(series.Samples, Sample{now.Add(-time.Duration(minute) * time.Minute), 2})
		}
		require.NoError(t, prometheus.Load(t.Context(), series))
	}
	prometheus.Stop()
	require.NoError(t, prometheus.Start(t.Context()))

	response, err := http.Get(prometheus.URL + "/api/v1/query?query=sum(sum_over_time(demand[30d]))")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(body), `"120000"`)
}

func TestANodeIsLaunchedOnlyAfterTheBatchWindow(t *testing.T) {
	const window = 2 * time.Second
	namespace := cluster.Namespace(t)
	group := cluster.NodeGroup(t, NodeGroup{Node: Node{Labels: own(namespace)}, BatchWindow: window})
	began := time.Now()

	create(t, podOf(namespace, "waits", "1", "app"))

	Eventually(t, func(c *assert.CollectT) { assert.Equal(c, 1, group.Launches()) })
	assert.GreaterOrEqual(t, time.Since(began), window)
}
