package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func smallPool(name string, count int) string {
	return fmt.Sprintf("  - {name: %s, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, nodeCount: %d}\n", name, count)
}

func TestABadOrMissingFileKeepsTheLastGoodOne(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pruneAfter: 1s\npools:\n"+smallPool("web", 2))
	daemon := s.Start()
	counts := s.WatchCounts("web")
	s.WaitForCounts(counts, 2)

	s.Write("pools:\n  - {name: web, hardwareProfile: {cpu: 1}, nodeCont: 9}")
	daemon.WaitForMetric("forewarm_config_reload_successful 0")
	assert.Contains(t, daemon.State(t).ConfigError, "nodeCount")

	s.Write("namespace: elsewhere\npools:\n" + smallPool("web", 9))
	daemon.WaitForMetric("forewarm_config_reload_failures_total 2")
	assert.Contains(t, daemon.State(t).ConfigError, "restart it to move")

	require.NoError(t, os.Remove(s.Config))
	daemon.WaitForMetric("forewarm_config_reload_failures_total 3")
	// Only the signal makes the daemon report the same content again.
	require.NoError(t, daemon.Signal(syscall.SIGHUP))
	daemon.WaitForMetric("forewarm_config_reload_failures_total 4")

	s.Write("pools:\n" + smallPool("web", 3))
	daemon.WaitForMetric("forewarm_config_reload_successful 1")
	s.WaitForCounts(counts, 2, 3)
}

func TestAConfigMapsSymlinkSwapIsReloaded(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "")
	mounted := filepath.Join(s.Dir, "mounted.yaml")
	project := func(count int) {
		folder := fmt.Sprintf("..v%d", count)
		s.Write("pools:\n" + smallPool("web", count))
		require.NoError(t, os.Mkdir(filepath.Join(s.Dir, folder), 0o700))
		require.NoError(t, os.Rename(s.Config, filepath.Join(s.Dir, folder, "config")))
		require.NoError(t, os.Symlink(folder, filepath.Join(s.Dir, "..tmp")))
		require.NoError(t, os.Rename(filepath.Join(s.Dir, "..tmp"), filepath.Join(s.Dir, "..data")))
	}
	project(1)
	require.NoError(t, os.Symlink("..data/config", mounted))
	s.Start("--config", mounted)
	s.WaitForCount("web", 1)
	project(2)
	s.WaitForCount("web", 2)
}

func TestAPoolThatLeavesTheFileKeepsItsCountUntilItIsPruned(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pruneAfter: 1h\npools:\n"+smallPool("web", 1)+smallPool("ci", 2))
	daemon := s.Start()
	counts := s.WatchCounts("ci")
	s.WaitForCounts(counts, 2)

	s.Write("pruneAfter: 1h\npools:\n" + smallPool("web", 1))
	daemon.WaitForCondition("ci", "Removed", "After 1h")
	require.NoError(t, daemon.Stop(t.Context()))
	daemon = s.Start()
	daemon.WaitToLead()
	daemon.WaitForCondition("ci", "Removed", "After 1h")
	assert.Equal(t, 2, daemon.Status(t, "ci").DesiredPods)
	assert.Equal(t, []int{2}, counts.Seen())

	s.Write("pruneAfter: 1s\npools:\n" + smallPool("web", 1))
	s.WaitForCounts(counts, 2, -1)
	testcluster.Eventually(t, func(c *assert.CollectT) {
		assert.NotContains(c, daemon.Must(c, "GET", "/api/v1/pools", ""), `"ci"`)
	})
	s.WaitForCount("web", 1)
}
