package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

const (
	manyPools   = 1000
	bareWorkers = 32
	officeHours = `timezone: Europe/Berlin, windows: [{days: mon-fri, start: "08:00", end: "18:00", nodeCount: 1}]`
)

func inParallel(b *testing.B, count int, do func(i int) error) {
	var workers errgroup.Group
	workers.SetLimit(bareWorkers)
	for i := range count {
		workers.Go(func() error { return do(i) })
	}
	require.NoError(b, workers.Wait())
}

// Each round opens a window in every pool, and then has a bare client patch as many copies of their Deployments.
func BenchmarkThousandPoolsAtOnceAndAtRest(b *testing.B) {
	s := newScene(b, pools(manyPools, "nodeCount: 0"))
	seen := newTally(b, s, s.Namespace, "")
	replica := s.Start("--pool-namespaces", s.Namespace)
	seen.when(manyPools, 0)
	b.ReportMetric(peakMegabytes(b, replica), "start-MB")

	var patchCopies func(replicas int) time.Duration
	var own, bare, ratios []float64
	for round := 1; round <= 3; round++ {
		opens := time.Now().Add(10 * time.Second).Truncate(time.Second)
		s.Write(pools(manyPools, fmt.Sprintf("leadTime: 0s, nodeCount: %d, windows: [%s]", round-1, window(opens, time.Hour, round))))
		own = append(own, seen.when(manyPools, round).Sub(opens).Seconds())
		testcluster.Eventually(b, func(c *assert.CollectT) {
			events, err := s.Cluster.Client.CoreV1().Events(s.Namespace).List(b.Context(), metav1.ListOptions{Limit: 1})
			require.NoError(c, err)
			require.Equal(c, new(int64(round*manyPools-1)), events.RemainingItemCount)
		})
		if patchCopies == nil {
			patchCopies = copyDeployments(b, s)
		}
		bare = append(bare, patchCopies(round).Seconds())
		ratios = append(ratios, own[round-1]/bare[round-1])
	}
	b.ReportMetric(median(own), "forewarm-s")
	b.ReportMetric(median(bare), "bare-client-s")
	b.ReportMetric(median(ratios), "ratio")

	before := writesButLeases(b, s)
	b.ReportMetric(corePercent(b, replica, time.Minute), "rest-core-%")
	b.ReportMetric(writesButLeases(b, s)-before, "rest-writes")
}

// copyDeployments waits for the pools' deadlines, since an owner adds to the API server's work on each patch.
func copyDeployments(b *testing.B, s *scene.Scene) (patchAll func(replicas int) time.Duration) {
	namespace := s.Cluster.Namespace(b)
	copies := s.Cluster.Client.AppsV1().Deployments(namespace)
	testcluster.Eventually(b, func(c *assert.CollectT) {
		all, err := s.Cluster.Client.AppsV1().Deployments(s.Namespace).List(b.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		require.False(c, slices.ContainsFunc(all.Items, func(d appsv1.Deployment) bool { return len(d.OwnerReferences) == 0 }))
	})
	model := s.WaitForCount("p0", 1)
	model.Spec.Replicas = new(int32(0))
	inParallel(b, manyPools, func(i int) error {
		meta := metav1.ObjectMeta{Name: "copy" + strconv.Itoa(i), Labels: model.Labels, Annotations: model.Annotations, OwnerReferences: model.OwnerReferences}
		_, err := copies.Create(b.Context(), &appsv1.Deployment{ObjectMeta: meta, Spec: model.Spec}, metav1.CreateOptions{})
		return err
	})
	// The copies are watched as the pools are, so that the measuring costs both sides the same.
	seen := newTally(b, s, namespace, "")
	seen.when(manyPools, 0)
	return func(replicas int) time.Duration {
		began, patch := time.Now(), fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
		inParallel(b, manyPools, func(i int) error {
			_, err := copies.Patch(b.Context(), "copy"+strconv.Itoa(i), types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
		return seen.when(manyPools, replicas).Sub(began)
	}
}

// writesButLeases is the API server's own count.
func writesButLeases(b *testing.B, s *scene.Scene) (writes float64) {
	text, err := s.Cluster.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())
	require.NoError(b, err)
	for line := range strings.Lines(string(text)) {
		reads := strings.Contains(line, `verb="GET"`) || strings.Contains(line, `verb="LIST"`) || strings.Contains(line, `verb="WATCH"`)
		if strings.HasPrefix(line, "apiserver_request_total{") && !reads && !strings.Contains(line, `resource="leases"`) {
			count, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			require.NoError(b, err)
			writes += count
		}
	}
	require.NotZero(b, writes)
	return writes
}

// Growth is the cost of ten times the work, so 10 is linear.
func BenchmarkGrowthFromHundredToThousandPools(b *testing.B) {
	var cpu, memory []float64
	for _, count := range []int{manyPools / 10, manyPools} {
		s := newScene(b, pools(count, "nodeCount: 1, "+officeHours))
		seen := newTally(b, s, s.Namespace, "")
		replica := s.Start()
		seen.when(count, 1)
		replica.WaitFor("p0", func(c *assert.CollectT, status api.Status) { assert.True(c, status.Known) })
		cpu, memory = append(cpu, cpuTime(b, replica).Seconds()), append(memory, peakMegabytes(b, replica))
		replica.Kill()
	}
	b.ReportMetric(cpu[1]/cpu[0], "cpu-growth")
	b.ReportMetric(memory[1]/memory[0], "memory-growth")
}
