package bench

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

const podsPerPool = 10

// createManyPods makes 10,000 pods of ordinary weight: about 4 kB, with labels and an environment.
func createManyPods(b *testing.B, s *scene.Scene, nodeOf func(pod int) string) {
	require.NoError(b, s.Cluster.CreateNamespace(b.Context(), "jobs", nil))
	inParallel(b, manyPools*podsPerPool, func(i int) error {
		pod := s.Pod("job"+strconv.Itoa(i%manyPools), "4")
		pod.Spec.NodeName = nodeOf(i)
		for n := range 30 {
			pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "SETTING_" + strconv.Itoa(n), Value: strings.Repeat("x", 40)})
			pod.Labels["example.org/label-"+strconv.Itoa(n%6)] = strconv.Itoa(i)
		}
		_, err := s.Cluster.Client.CoreV1().Pods("jobs").Create(b.Context(), pod, metav1.CreateOptions{})
		return err
	})
}

func BenchmarkMemoryWithThousandFloorsAndTenThousandPods(b *testing.B) {
	s := newScene(b, pools(manyPools, "floor: 12, podSelector: app=job#, "+officeHours))
	createManyPods(b, s, func(int) string { return "" })
	seen := newTally(b, s, s.Namespace, "")
	replica := s.Start()
	seen.when(manyPools, 12-podsPerPool)
	for range 5 {
		replica.Must(b, http.MethodGet, "/metrics", "")
		replica.Must(b, http.MethodGet, "/api/v1/pools", "")
	}
	b.ReportMetric(peakMegabytes(b, replica), "peak-MB")
}

func BenchmarkMemoryWithABufferAndTenThousandPods(b *testing.B) {
	s := newScene(b, pools(1, "backend: capacityBuffer, nodeCount: 1"))
	createManyPods(b, s, func(pod int) string { return "node-" + strconv.Itoa(pod%300) })
	replica := s.Start()
	replica.WaitFor("p0", func(c *assert.CollectT, status api.Status) { assert.True(c, status.Known) })
	b.ReportMetric(peakMegabytes(b, replica), "peak-MB")
}
