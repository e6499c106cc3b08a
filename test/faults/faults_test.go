package faults

import (
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// prolong keeps the fault going for the trial's outage.
func (tr *trial) prolong() { <-time.After(tr.outage) }

// expectOutage waits until a replica says that the cluster is gone, and checks that it acknowledges nothing.
func (tr *trial) expectOutage(follower *supervised) {
	testcluster.Eventually(tr.t, func(c *assert.CollectT) { assert.NotEmpty(c, follower.current().State(c).ClusterError) })
	tr.expectUnavailable(follower)
	tr.prolong()
}

func (tr *trial) expectUnavailable(replica *supervised) {
	testcluster.Eventually(tr.t, func(c *assert.CollectT) {
		status, answer, err := scene.Send(tr.t.Context(), http.MethodPut, replica.url+"/api/v1/pools/capped/holds/probe", `{"nodeCount": 1, "ttl": "1s"}`)
		require.NoError(c, err)
		assert.Equal(c, http.StatusServiceUnavailable, status, answer)
	})
}

func restartAPIServer(tr *trial) {
	follower := tr.otherThan(tr.leader())
	tr.Cluster.StopAPIServer()
	tr.expectOutage(follower)
	require.NoError(tr.t, tr.Cluster.StartAPIServer(tr.t.Context()))
}

func restartEtcd(tr *trial) {
	follower := tr.otherThan(tr.leader())
	tr.Cluster.StopEtcd()
	tr.expectOutage(follower)
	require.NoError(tr.t, tr.Cluster.StartEtcd(tr.t.Context()))
}

func cutOff(tr *trial) {
	leader := tr.leader()
	cut := leader.current()
	tr.apiServer.blackhole(true)
	tr.expectOutage(tr.otherThan(leader))
	tr.expectLeaseLost(cut)
	tr.apiServer.blackhole(false)
}

func (tr *trial) expectLeaseLost(replica *scene.Replica) {
	status, err := replica.Wait(tr.t.Context())
	require.NoError(tr.t, err)
	assert.Equal(tr.t, 1, status)
	assert.Contains(tr.t, replica.Logs(), "lost the Lease")
}

func killLeader(tr *trial) {
	leader := tr.leader()
	leader.keepDown.Lock()
	defer leader.keepDown.Unlock()
	leader.current().Kill()
	tr.otherThan(leader).current().WaitToLead()
	tr.prolong()
}

func pauseLeader(tr *trial) {
	leader := tr.leader()
	paused := leader.current()
	require.NoError(tr.t, paused.Signal(syscall.SIGSTOP))
	tr.otherThan(leader).current().WaitToLead()
	tr.prolong()
	require.NoError(tr.t, paused.Signal(syscall.SIGCONT))
	tr.expectLeaseLost(paused)
}

func hangPrometheus(tr *trial) {
	tr.prometheus.blackhole(true)
	tr.leader().current().WaitForCondition("polled", "SourceFailing", "trigger load")
	tr.waitForCycle()
	tr.prolong()
	tr.prometheus.blackhole(false)
}

func damageFile(tr *trial) {
	leader := tr.leader().current()
	// Cut here, the file is still valid, and has lost three pools.
	tr.Write(tr.config[:strings.Index(tr.config, "  - {name: lost")])
	leader.WaitForCondition("steady", "Removed", "not in the file")
	for _, damage := range []func() error{
		func() error { return os.Truncate(tr.Config, 0) },
		func() error { return os.Remove(tr.Config) },
	} {
		before := leader.State(tr.t).ConfigError
		require.NoError(tr.t, damage())
		testcluster.Eventually(tr.t, func(c *assert.CollectT) { assert.NotEqual(c, before, leader.State(c).ConfigError) })
	}
	tr.waitForCycle()
	tr.prolong()
	tr.Write(tr.config)
}

func damageObjects(tr *trial) {
	ctx, deployments := tr.t.Context(), tr.Cluster.Client.AppsV1().Deployments(tr.Namespace)
	edit := `{"spec":{"replicas":` + strconv.Itoa(editedCount) + `,"template":{"spec":{"priorityClassName":"system-node-critical"}}}}`
	_, err := deployments.Patch(ctx, "c3pp-capped", types.MergePatchType, []byte(edit), metav1.PatchOptions{})
	require.NoError(tr.t, err)
	testcluster.Eventually(tr.t, func(c *assert.CollectT) {
		deployment, err := tr.Deployment("capped")
		require.NoError(c, err)
		assert.Equal(c, "forewarm-placeholder", deployment.Spec.Template.Spec.PriorityClassName)
	})

	tr.checker.allowDeletion("c3pp-capped")
	require.NoError(tr.t, deployments.Delete(ctx, "c3pp-capped", metav1.DeleteOptions{}))
	classes := tr.Cluster.Client.SchedulingV1().PriorityClasses()
	require.NoError(tr.t, classes.Delete(ctx, "forewarm-placeholder", metav1.DeleteOptions{}))
	testcluster.Eventually(tr.t, func(c *assert.CollectT) {
		_, err := classes.Get(ctx, "forewarm-placeholder", metav1.GetOptions{})
		assert.NoError(c, err)
	})
}

func revokeRights(tr *trial) {
	leader := tr.leader()
	tr.SetRights(scene.Rule("get list watch", "*"), scene.Rule("*", "leases configmaps"))
	leader.current().WaitForCondition("held", "ApplyFailing", "forbidden")
	tr.SetRights(scene.Rule("get list watch", "*"), scene.Rule("*", "leases deployments"))
	tr.expectUnavailable(leader)
	tr.waitForCycle()
	tr.prolong()
	tr.SetRights(scene.Rule("*", "*"))
}

func fillQuota(tr *trial) {
	tr.ForbidPods()
	tr.leader().current().WaitForCondition("held", "Short", "quota")
	tr.prolong()
	require.NoError(tr.t, tr.Cluster.Client.CoreV1().ResourceQuotas(tr.Namespace).Delete(tr.t.Context(), tr.Namespace, metav1.DeleteOptions{}))
}
