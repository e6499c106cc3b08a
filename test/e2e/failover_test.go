package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// queueServer answers with its length, or with 503 while that is negative.
func queueServer(t *testing.T) (url string, length *atomic.Int64) {
	length = &atomic.Int64{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		waiting := length.Load()
		if waiting < 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, `{"queue": {"waiting": `+strconv.FormatInt(waiting, 10)+`}}`)
	}))
	t.Cleanup(server.Close)
	return server.URL, length
}

func queuePool(url, poolFields, triggerFields string) string {
	return fmt.Sprintf(`
pools:
  - {name: ci, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, %s,
     triggers: [{name: queue, url: %q, valueLocation: queue.waiting, perNode: 10, interval: 1s, %s}]}`, poolFields, url, triggerFields)
}

func waitForValue(daemon *scene.Replica, value float64) {
	daemon.WaitFor("ci", func(c *assert.CollectT, status api.Status) {
		require.NotNil(c, status.Triggers[0].Value)
		assert.Equal(c, value, *status.Triggers[0].Value)
	})
}

func TestAFailingTriggerKeepsItsCountThroughARestartUntilItIsStale(t *testing.T) {
	t.Parallel()
	url, length := queueServer(t)
	length.Store(61)
	s := scene.New(t, cluster, queuePool(url, "nodeCount: 1", "staleAfter: 1h"))
	daemon := s.Start()
	s.WaitForCount("ci", 7)
	counts := s.WatchCounts("ci")

	length.Store(-1)
	daemon.WaitForCondition("ci", "SourceFailing", "answered 503")
	require.NoError(t, daemon.Stop(t.Context()))
	daemon = s.Start()
	daemon.WaitToLead()
	daemon.WaitForCondition("ci", "SourceFailing", "answered 503")
	assert.Equal(t, 7, daemon.Status(t, "ci").DesiredPods)

	s.Write(queuePool(url, "nodeCount: 1", "staleAfter: 2s"))
	daemon.WaitForCondition("ci", "SourceStale", "trigger/queue")
	s.WaitForCounts(counts, 7, 1)
}

func TestASuccessorHonoursADelayThatCostNoWritePerSample(t *testing.T) {
	t.Parallel()
	url, length := queueServer(t)
	length.Store(90)
	s := scene.New(t, cluster, queuePool(url, "scaleDownDelay: 1h", ""))
	leader := s.Start()
	s.WaitForCount("ci", 9)
	counts := s.WatchCounts("ci")
	record := func() string {
		stored, err := cluster.Client.CoreV1().ConfigMaps(s.Namespace).Get(t.Context(), s.Namespace+"-pool-ci", metav1.GetOptions{})
		require.NoError(t, err)
		return stored.ResourceVersion
	}
	atThePeak := record()

	for _, waiting := range []int64{50, 20, 70, 0} {
		length.Store(waiting)
		waitForValue(leader, float64(waiting))
	}
	assert.Equal(t, atThePeak, record())

	// This replica never saw the peak.
	successor := s.Start()
	assert.False(t, successor.State(t).Leading)
	require.NoError(t, leader.Stop(t.Context()))
	successor.WaitToLead()
	waitForValue(successor, 0)
	assert.Contains(t, successor.Status(t, "ci").Decision.Reason, "kept by scaleDownDelay")

	length.Store(100)
	s.WaitForCounts(counts, 9, 10)
}

func TestAQueryTriggerCanSubtractRealPods(t *testing.T) {
	t.Parallel()
	prometheus := testcluster.NewPrometheus(t, testcluster.PrometheusOptions{})
	s := scene.New(t, cluster, `
prometheus: {url: "`+prometheus.URL+`"}
pools:
  - {name: ci, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, podSelector: app=job, podNamespaces: [$NS],
     triggers: [{name: backlog, query: vector(18), perNode: 4, subtract: pods}]}`)
	s.Start()
	s.WaitForCount("ci", 5)
	s.CreatePods(2, s.Pod("job", "1"))
	s.WaitForCount("ci", 3)
}

func TestStoredStateOfFormatOneOpensAndANewerOneFreezesItsPool(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "$AUTH\npools:\n"+smallPool("other", 1))
	s.ForbidPods()
	text, err := os.ReadFile("../../internal/store/testdata/format-1.yaml")
	require.NoError(t, err)
	// The sample is moved to this instance, and to a time at which its hold and override have not expired.
	moved := strings.NewReplacer("forewarm-pool", s.Namespace+"-pool", "instance: forewarm", "instance: "+s.Namespace, "2027-", "2127-").Replace(string(text))
	sample := &corev1.ConfigMap{}
	require.NoError(t, yaml.Unmarshal([]byte(moved), sample))
	configMaps := cluster.Client.CoreV1().ConfigMaps(s.Namespace)
	sample, err = configMaps.Create(t.Context(), sample, metav1.CreateOptions{})
	require.NoError(t, err)

	daemon := s.Start()
	assert.Equal(t, "2", s.WaitForCount("web", 20).Spec.Template.Spec.Containers[0].Resources.Requests.Cpu().String())
	assert.Len(t, daemon.Status(t, "web").Holds, 2)
	counts := s.WatchCounts("web")

	sample.ResourceVersion, sample.Data = "", map[string]string{"format": "2", "anything": "new"}
	sample, err = configMaps.Update(t.Context(), sample, metav1.UpdateOptions{})
	require.NoError(t, err)
	daemon.WaitForCondition("web", "RecordUnreadable", "from a newer Forewarm")
	status, _, err := scene.Send(t.Context(), "PUT", daemon.URL+"/api/v1/pools/web/holds/a", `{"nodeCount": 1, "ttl": "1h"}`)
	require.NoError(t, err)
	assert.Equal(t, http.StatusConflict, status)

	s.Write("$AUTH\npruneAfter: 0s\npools:\n" + smallPool("other", 2))
	s.WaitForCount("other", 2)
	s.WaitForCount("web", 20)
	s.WaitForCounts(counts, 20)
	after, err := configMaps.Get(t.Context(), sample.Name, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, sample.ResourceVersion, after.ResourceVersion)
}

func TestASuccessorHonoursAPeakThatOnlyTheLeaderSaw(t *testing.T) {
	t.Parallel()
	url, length := queueServer(t)
	calm, calmLength := queueServer(t)
	s := scene.New(t, cluster, queuePool(calm, "scaleDownDelay: 1h", ""))
	// Each replica polls a server of its own, as if the spike fell between two of the follower's polls.
	leaders := scene.New(t, cluster, strings.ReplaceAll(queuePool(url, "scaleDownDelay: 1h", ""), "$NS", s.Namespace))
	leader := s.Start("--config", leaders.Config)
	leader.WaitToLead()
	successor := s.Start()
	waitForValue(successor, 0)

	length.Store(50)
	s.WaitForCount("ci", 5)
	counts := s.WatchCounts("ci")
	length.Store(0)
	waitForValue(leader, 0)
	require.NoError(t, leader.Stop(t.Context()))
	successor.WaitToLead()
	successor.WaitFor("ci", func(c *assert.CollectT, status api.Status) { assert.Equal(c, 5, status.DesiredPods) })

	// Only the successor can write this rise, so every count that it wrote before has been seen by then.
	calmLength.Store(60)
	s.WaitForCounts(counts, 5, 6)
}
