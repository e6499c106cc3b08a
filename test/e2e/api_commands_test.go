package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// terminal runs the client commands as an admin.
type terminal struct {
	*scene.Scene
	server string
}

func (u terminal) command(line string) *exec.Cmd {
	binary, err := testcluster.Binary()
	require.NoError(u.T, err)
	cmd := exec.Command(binary, strings.Fields(line)...)
	cmd.Env = append(testcluster.Environment(), "TZ=UTC", "GORACE=atexit_sleep_ms=0",
		"FOREWARM_SERVER="+u.server, "FOREWARM_TOKEN_FILE="+filepath.Join(u.Dir, "admin"))
	return cmd
}

// run returns all that a command printed.
func (u terminal) run(status int, line string, stdin ...string) string {
	u.T.Helper()
	cmd := u.command(line)
	cmd.Stdin = strings.NewReader(strings.Join(stdin, "\n"))
	output, _ := cmd.CombinedOutput()
	require.Equal(u.T, status, cmd.ProcessState.ExitCode(), "forewarm %s:\n%s", line, output)
	return string(output)
}

func (u terminal) start(line string) *testcluster.Process {
	process, err := testcluster.StartProcess(u.command(line))
	require.NoError(u.T, err)
	u.T.Cleanup(process.Kill)
	return process
}

func (u terminal) waitForText(process *testcluster.Process, text string) {
	u.T.Helper()
	testcluster.Eventually(u.T, func(c *assert.CollectT) { assert.Contains(c, process.Logs(), text) })
}

func (u terminal) waitForExit(process *testcluster.Process, status int) {
	u.T.Helper()
	got, err := process.Wait(u.T.Context())
	require.NoError(u.T, err)
	require.Equal(u.T, status, got, process.Logs())
}

const nodeSizedPool = "$AUTH\npools: [{name: web, hardwareProfile: {cpu: 3.5}, nodeSelector: {test: $NS}, maxNodeCount: 5}]"

func TestHoldWaitsUntilItsWholeCountIsWarmThoughTheReplicaGoesAway(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, nodeSizedPool)
	s.Start().WaitToLead()
	follower := s.Start()
	u := terminal{s, follower.URL}
	node := testcluster.Node{Labels: s.OwnNodes()}

	hold := u.start("hold web --node-count 2 --ttl 1h --id nightly --wait")
	watch := u.start("status web --watch")
	u.waitForText(hold, "0 of 2 warm")
	cluster.Node(t, node)
	u.waitForText(hold, "1 of 2 warm. Unschedulable: ")
	u.waitForText(watch, "1 running")

	follower.Kill()
	u.waitForText(hold, "trying again")
	u.waitForText(watch, "trying again")
	options := s.Options()
	options.Listen = strings.TrimPrefix(follower.URL, "http://")
	testcluster.Forewarm(t, options)
	u.waitForText(hold, "answers again")
	assert.Contains(t, u.run(1, "wait web --timeout 1s"), "timed out")
	assert.NotContains(t, hold.Logs(), "ready", "one node is not enough")

	cluster.Node(t, node)
	u.waitForExit(hold, 0)
	assert.Regexp(t, `nightly +2 +2 +2 +ready`, hold.Logs())
	assert.Contains(t, u.run(0, "wait web"), `Pool web is warm. Hold "nightly" asks for 2.`)

	u.waitForText(watch, "2 running")
	require.NoError(t, watch.Signal(syscall.SIGINT))
	u.waitForExit(watch, 0)
}

func TestAWaitFailsWhenItsHoldCannotBeMet(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, nodeSizedPool)
	u := terminal{s, s.Start().URL}

	assert.Contains(t, u.run(1, "hold web --node-count 6 --ttl 1h --id big --wait"), "Only 5 granted: the pool is capped at 5 by maxNodeCount")
	assert.Contains(t, u.run(0, "release web big"), "Hold big is released")
	assert.Contains(t, u.run(0, "release web big"), "nothing to release")
	assert.Contains(t, u.run(1, "hold web --node-count 1 --ttl 1s --wait"), "has expired")
	assert.Contains(t, u.run(1, "hold nope --node-count 1 --ttl 1h"), "there is no pool nope")

	assert.Contains(t, u.run(0, "hold web --floor 2 --selector app=x --refill=false --start-at +1h --ttl 1h --id later"), "scheduled for")
	wait := u.start("wait web --hold later")
	u.waitForText(wait, "Starts to warm 2")
	u.run(0, "release web later")
	u.waitForExit(wait, 1)
}

func TestAnOperatorManagesPoolsFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, nodeSizedPool)
	u := terminal{s, s.Start().URL}

	assert.Contains(t, u.run(0, "ensure web --set nodeCount=9 --set podLabels.example.org/release=1.10 --ttl 2h"), "Warning: maxNodeCount cuts the count to 5.")
	assert.Equal(t, "1.10", s.WaitForCount("web", 5).Spec.Template.Labels["example.org/release"])
	assert.Regexp(t, `nodeCount +admin +.+ UTC +9\n`, u.run(0, "status web"))
	u.run(0, "suspend web")
	s.WaitForCount("web", 0)
	u.run(0, "resume web")
	s.WaitForCount("web", 5)
	assert.Contains(t, u.run(0, "reset web nodeCount"), "Overrides dropped: nodeCount.")
	s.WaitForCount("web", 0)
	assert.Contains(t, u.run(1, "ensure web --set nodeCuont=1"), "nodeCount")
	assert.Contains(t, u.run(1, "terminate web"), "remove it from the file")

	assert.Contains(t, u.run(0, "ensure batch -f -",
		"hardwareProfile: {cpu: 1}", "nodeCount: 2", "nodeSelector: {test: "+s.Namespace+"}", "images: [registry.example.org/job:1]"), "Pool batch is created.")
	s.WaitForCount("batch", 2)
	assert.Regexp(t, `(?s)POOL +WANTED +WARM.*\nbatch +2 +0 .*\nweb +0 +0 .*Overridden`, u.run(0, "list"))
	assert.Contains(t, u.run(0, "affinity batch --hard"), "affinity:\n  podAffinity:\n    requiredDuringScheduling")
	assert.Contains(t, u.run(0, "affinity batch --hard"), "Give the pool a podSelector or a workload")
	assert.Contains(t, u.run(0, "reconcile batch"), "It wants 2.")
	u.run(0, "breaker batch on")
	var statuses []api.Status
	require.NoError(t, json.Unmarshal([]byte(u.run(0, "status -o json")), &statuses))
	require.Len(t, statuses, 2)
	assert.True(t, statuses[0].Breaker.Open)

	u.run(0, "terminate batch")
	testcluster.Eventually(t, func(c *assert.CollectT) {
		mine := metav1.ListOptions{LabelSelector: "forewarm.io/pool=batch"}
		_, err := s.Deployment("batch")
		assert.True(c, apierrors.IsNotFound(err))
		caches, err := cluster.Client.AppsV1().DaemonSets(s.Namespace).List(t.Context(), mine)
		require.NoError(c, err)
		records, err := cluster.Client.CoreV1().ConfigMaps(s.Namespace).List(t.Context(), mine)
		require.NoError(c, err)
		assert.Zero(c, len(caches.Items)+len(records.Items))
	})
	assert.Contains(t, u.run(1, "status batch"), "there is no pool batch")
}
