package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestTheWeekdayExampleIsHeld(t *testing.T) {
	t.Parallel()
	example, err := os.ReadFile("../../examples/weekdays.yaml")
	require.NoError(t, err)
	s := scene.New(t, cluster, string(example))
	// It selects no nodes, so a quota keeps its pods off those of other tests.
	s.ForbidPods()
	daemon := s.Start()

	daemon.WaitFor("web", func(c *assert.CollectT, status api.Status) {
		want := 0
		for _, at := range []time.Time{status.DecidedAt, status.DecidedAt.Add(5 * time.Minute)} {
			if day := at.UTC().Weekday(); day != time.Saturday && day != time.Sunday {
				want = 5
			}
		}
		deployment, err := s.Deployment("web")
		require.NoError(c, err)
		assert.Equal(c, want, int(*deployment.Spec.Replicas))
		require.NotNil(c, status.Next)
		assert.Equal(c, 5-want, status.Next.Wanted)
	})
}

func TestAWindowOpensAndClosesByItself(t *testing.T) {
	t.Parallel()
	const pool = "pools: [{name: web, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, leadTime: 0s, nodeCount: 1, windows: [%s]}]"
	s := scene.New(t, cluster, fmt.Sprintf(pool, ""))
	s.Start()
	counts := s.WatchCounts("web")
	s.WaitForCounts(counts, 1)

	opens := time.Now().UTC().Add(8 * time.Second)
	s.Write(fmt.Sprintf(pool, fmt.Sprintf("{name: burst, from: %q, until: %q, nodeCount: 4}",
		opens.Format(time.RFC3339), opens.Add(6*time.Second).Format(time.RFC3339))))
	s.WaitForCounts(counts, 1, 4, 1)

	testcluster.Eventually(t, func(c *assert.CollectT) {
		events, err := cluster.Client.CoreV1().Events(s.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "source=forewarm"})
		require.NoError(c, err)
		var messages []string
		for _, event := range events.Items {
			messages = append(messages, event.Message)
		}
		assert.Equal(c, []string{
			"Scaled from 0 to 1: The pool asks for 1.",
			`Scaled from 1 to 4: Window "burst" asks for 4.`,
			"Scaled from 4 to 1: The pool asks for 1.",
		}, messages)
	})
}

func TestARealPodPreemptsAPlaceholderWhoseReplacementBringsANode(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pools: [{name: web, hardwareProfile: {cpu: 3.5}, nodeSelector: {test: $NS}, nodeCount: 2}]")
	group := cluster.NodeGroup(t, testcluster.NodeGroup{Node: testcluster.Node{Labels: s.OwnNodes()}, Delay: 3 * time.Second})
	daemon := s.Start()
	daemon.WaitForWarm("web", 2)
	warmNodes := group.Nodes()

	s.CreatePods(1, s.Pod("shop", "3"))
	assert.Contains(t, warmNodes, s.WaitForRunning("shop", 1)[0].Spec.NodeName)
	daemon.WaitFor("web", func(c *assert.CollectT, status api.Status) {
		assert.Len(c, group.Nodes(), 3)
		assert.Equal(c, 2, status.Warm)
	})
	assert.Equal(t, 3, group.Launches())
}

func TestTheDaemonRepairsItsDeploymentAndLeavesItWhenStopped(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pools: [{name: web, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, nodeCount: 2}]")
	daemon := s.Start()
	counts := s.WatchCounts("web")
	s.WaitForCounts(counts, 2)
	deployments := cluster.Client.AppsV1().Deployments(s.Namespace)

	_, err := deployments.Patch(t.Context(), "c3pp-web", types.MergePatchType, []byte(`{"spec":{"replicas":7}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	s.WaitForCounts(counts, 2, 7, 2)
	require.NoError(t, deployments.Delete(t.Context(), "c3pp-web", metav1.DeleteOptions{}))
	s.WaitForCounts(counts, 2, 7, 2, -1, 2)

	require.NoError(t, daemon.Stop(t.Context()))
	s.Write("pools: [{name: web, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, nodeCount: 3}]")
	s.Start()
	s.WaitForCounts(counts, 2, 7, 2, -1, 2, 3)
}

func TestADryRunWritesNothing(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pools: [{name: web, hardwareProfile: {cpu: 1}, nodeCount: 3}]")
	// This account may only read, so any write would be logged as refused.
	reader := s.Account(scene.Rule("get list watch", "*"))
	for name, kubeconfig := range map[string]string{"with a cluster": reader.Kubeconfig, "with none": ""} {
		t.Run(name, func(t *testing.T) {
			options := s.Options("--dry-run")
			options.Kubeconfig = kubeconfig
			daemon := &scene.Replica{Daemon: testcluster.Forewarm(t, options), T: t}
			status := daemon.Status(t, "web")
			assert.Equal(t, 3, status.DesiredPods)
			assert.Equal(t, kubeconfig != "", status.Known)
			require.NoError(t, daemon.Stop(t.Context()))
			assert.Contains(t, daemon.Logs(), `msg="count decided" pool=web count=3`)
			assert.NotContains(t, daemon.Logs(), "cannot create")
			assert.NotContains(t, daemon.Logs(), "msg=leading")
		})
	}
}
