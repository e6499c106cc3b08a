package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// calendarFile has one event that is under way, at a URL that answers 503 while down is set.
func calendarFile(t *testing.T, pools string) (file string, down *atomic.Bool) {
	down = &atomic.Bool{}
	start := time.Now().UTC().Add(-time.Hour).Format("20060102T150405Z")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintf(w, "BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Exam\nDTSTART:%s\nDURATION:P1D\nEND:VEVENT\nEND:VCALENDAR\n", start)
	}))
	t.Cleanup(server.Close)
	return fmt.Sprintf(`$AUTH
calendars:
  today: {ics: "%[1]s/hunter2.ics"}
  other: {ics: "%[1]s/hunter2.ics", match: Party}
pools:`, server.URL) + strings.ReplaceAll(pools, "{name:", "{hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, name:"), down
}

func storedCalendars(t require.TestingT, test *testing.T, s *scene.Scene) []corev1.ConfigMap {
	list, err := cluster.Client.CoreV1().ConfigMaps(s.Namespace).List(test.Context(), metav1.ListOptions{LabelSelector: "forewarm.io/role=calendar"})
	require.NoError(t, err)
	return list.Items
}

func TestACalendarOutageChangesNothingAtARestartOrATakeover(t *testing.T) {
	t.Parallel()
	file, down := calendarFile(t, `
  - {name: open, windows: [{calendar: today, nodeCount: 12}]}
  - {name: closed, windows: [{cron: "* * * * *", duration: 1m, nodeCount: 12, except: [today]}]}
  - {name: cap, nodeCount: 12, maxNodeCount: 3, windows: [{calendar: today, maxNodeCount: 12}]}
  - {name: holiday, nodeCount: 10, windows: [{calendar: today, nodeCount: 0}]}
  - {name: held, windows: [{calendar: other, nodeCount: 12}]}`)
	want := map[string]int{"open": 12, "closed": 0, "cap": 12, "holiday": 0, "held": 6}
	s := scene.New(t, cluster, file)
	first := s.Start()
	first.Must(t, http.MethodPut, "/api/v1/pools/held/holds/h", `{"nodeCount": 6, "ttl": "1h"}`)
	counts := map[string]*scene.Counts{}
	for pool, count := range want {
		s.WaitForCount(pool, count)
		counts[pool] = s.WatchCounts(pool)
	}
	var stored []corev1.ConfigMap
	testcluster.Eventually(t, func(c *assert.CollectT) {
		stored = storedCalendars(c, t, s)
		assert.Len(c, stored, 2)
	})
	assert.NotContains(t, fmt.Sprint(stored), "hunter2")

	// A replica that needed the calendar to load would say so, and would move the count once it gave up waiting.
	unchanged := func(replica *scene.Replica) {
		for pool, count := range want {
			replica.WaitForCondition(pool, "SourceFailing", "answered 503")
			assert.Equal(t, count, replica.Status(t, pool).DesiredPods, pool)
			assert.NotContains(t, replica.Must(t, http.MethodGet, "/api/v1/pools/"+pool+"/plan", ""), `"missingCalendars":["`, pool)
		}
	}
	down.Store(true)
	follower := s.Start()
	unchanged(follower)
	require.NoError(t, first.Stop(t.Context()))
	follower.WaitToLead()
	unchanged(follower)
	require.NoError(t, follower.Stop(t.Context()))
	restarted := s.Start()
	restarted.WaitToLead()
	unchanged(restarted)

	restarted.Must(t, http.MethodDelete, "/api/v1/pools/held/holds/h", "")
	s.WaitForCounts(counts["held"], 6, 0)
	delete(want, "held")
	for pool, count := range want {
		s.WaitForCounts(counts[pool], count)
	}
	assert.Equal(t, stored, storedCalendars(t, t, s), "no copy was written again")
}

func TestWithNoStoredCalendarAReleasedHoldAndALoweredCapTakeEffect(t *testing.T) {
	t.Parallel()
	file, down := calendarFile(t, `
  - {name: open, windows: [{calendar: today, nodeCount: 12}]}
  - {name: held, windows: [{calendar: other, nodeCount: 12}]}`)
	s := scene.New(t, cluster, file)
	daemon := s.Start()
	daemon.Must(t, http.MethodPut, "/api/v1/pools/held/holds/h", `{"nodeCount": 6, "ttl": "1h"}`)
	s.WaitForCount("open", 12)
	s.WaitForCount("held", 6)
	require.NoError(t, daemon.Stop(t.Context()))
	require.NoError(t, cluster.Client.CoreV1().ConfigMaps(s.Namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "forewarm.io/role=calendar"}))

	down.Store(true)
	daemon = s.Start()
	daemon.WaitFor("open", func(c *assert.CollectT, status api.Status) { assert.Equal(c, 12, status.DesiredPods) })
	daemon.Must(t, http.MethodDelete, "/api/v1/pools/held/holds/h", "")
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/open", `{"maxNodeCount": 3}`)
	s.WaitForCount("held", 0)
	s.WaitForCount("open", 3)
}
