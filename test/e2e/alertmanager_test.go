package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestARealAlertmanagerRaisesAPoolAndLowersItAgain(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "$AUTH\npools: [{name: workers, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, nodeCount: 1}]")
	daemon := s.Start()
	counts := s.WatchCounts("workers")
	s.WaitForCounts(counts, 1)

	example, err := os.ReadFile("../../deploy/examples/alertmanager.yaml")
	require.NoError(t, err)
	config := string(example)
	for written, here := range map[string]string{
		"http://forewarm.forewarm:8080":            daemon.URL,
		"/etc/alertmanager/secrets/forewarm/token": filepath.Join(s.Dir, "admin"),
		"group_interval: 10s":                      "group_interval: 1s",
	} {
		require.Contains(t, config, written)
		config = strings.ReplaceAll(config, written, here)
	}
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "alertmanager.yml"), []byte(config), 0o600))
	address, err := testcluster.FreeAddress()
	require.NoError(t, err)
	alertmanager, err := testcluster.StartProgram(s.Dir, "alertmanager",
		"--config.file=alertmanager.yml", "--storage.path=data", "--web.listen-address="+address, "--cluster.listen-address=")
	require.NoError(t, err)
	t.Cleanup(alertmanager.Kill)
	require.NoError(t, alertmanager.WaitForURL(t.Context(), "http://"+address+"/-/ready"))

	started := time.Now().Add(-time.Minute)
	alert := func(name, count string, ends time.Time) {
		status, body, err := scene.Send(t.Context(), http.MethodPost, "http://"+address+"/api/v2/alerts", fmt.Sprintf(
			`[{"labels": {"alertname": %q, "forewarm_pool": "workers"}, "annotations": {"forewarm_node_count": %q}, "startsAt": %q, "endsAt": %q}]`,
			name, count, started.Format(time.RFC3339), ends.Format(time.RFC3339)))
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, status, body)
	}
	later, past := time.Now().Add(time.Hour), time.Now().Add(-time.Second)

	alert("QueueGrowing", "3.2", later)
	s.WaitForCounts(counts, 1, 4)
	hold := daemon.Status(t, "workers").Holds[0]
	assert.Equal(t, `alert "QueueGrowing"`, hold.Reason)
	assert.Greater(t, hold.ExpiresAt.Sub(hold.AcceptedAt), 4*time.Hour)

	alert("SaleStarts", "2", later)
	s.WaitForCounts(counts, 1, 4, 6)
	alert("QueueGrowing", "3.2", past)
	s.WaitForCounts(counts, 1, 4, 6, 2)
	alert("SaleStarts", "2", past)
	s.WaitForCounts(counts, 1, 4, 6, 2, 1)
}
