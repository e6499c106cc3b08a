package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

const (
	everyNamespace = `teams: [{name: all, namespaces: ["*"]}]`
	sized          = "hardwareProfile: {cpu: 4, memory: 8Gi}, "
)

// applyDelays times the request that kubectl apply --server-side sends, until the Deployment has changed.
func applyDelays(s *scene.Scene, seen *tally, after int) (delays []time.Duration) {
	for count := after + 1; count <= after+samples; count++ {
		sent := time.Now()
		s.ApplyWarmPool(s.Namespace, "timed", fmt.Sprint(sized, "nodeCount: ", count))
		delays = append(delays, seen.when(1, count).Sub(sent))
	}
	return delays
}

// The second half has a neighbour with as many WarmPools as it may have, each with the costliest schedule that it may write.
func BenchmarkWarmPoolApplyToDeployment(b *testing.B) {
	s := newScene(b, everyNamespace)
	s.InstallWarmPools()
	seen := newTally(b, s, s.Namespace, "")
	replica := s.Start()
	s.ApplyWarmPool(s.Namespace, "timed", sized)
	seen.when(1, 0)
	reportDelays(b, "apply", applyDelays(s, seen, 0))

	var windows strings.Builder
	for i := range 50 {
		fmt.Fprintf(&windows, `{cron: "%d 0-9 * * *", duration: 30s, nodeCount: 1},`, i)
	}
	neighbour := s.Cluster.Namespace(b)
	inParallel(b, 100, func(i int) error {
		return s.TryWarmPool(neighbour, fmt.Sprint("p", i), sized+"leadTime: 7d, scaleDownDelay: 7d, ramp: 24h, windows: ["+windows.String()+"]")
	})
	reportDelays(b, "beside-heavy", applyDelays(s, seen, samples))
	b.ReportMetric(corePercent(b, replica, 10*time.Second), "heavy-core-%")
}

func BenchmarkThousandWarmPoolsAtRest(b *testing.B) {
	const namespaces = 100
	s := newScene(b, everyNamespace)
	s.InstallWarmPools()
	for i := range namespaces {
		require.NoError(b, s.Cluster.CreateNamespace(b.Context(), fmt.Sprint("team-", i), nil))
	}
	replica := s.Start()
	inParallel(b, manyPools, func(i int) error {
		return s.TryWarmPool(fmt.Sprint("team-", i%namespaces), fmt.Sprint("p", i), sized+"nodeCount: 2, "+officeHours)
	})
	// Each has an Event for its count, and one for the status that made it Ready.
	testcluster.Eventually(b, func(c *assert.CollectT) {
		events, err := s.Cluster.Client.CoreV1().Events("").List(b.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=WarmPool"})
		require.NoError(c, err)
		assert.GreaterOrEqual(c, len(events.Items), 2*manyPools)
	})
	<-time.After(time.Minute) // for the statuses whose words changed last

	before := writesButLeases(b, s)
	b.ReportMetric(corePercent(b, replica, time.Minute), "rest-core-%")
	b.ReportMetric(writesButLeases(b, s)-before, "rest-writes")
	b.ReportMetric(peakMegabytes(b, replica), "peak-MB")
}
