package faults

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

const (
	steadyCount = 2
	polledCount = 4
	capCount    = 3
	// The window of pool cyclic is open for the second half of every cyclePeriod.
	cyclePeriod = 8 * time.Second
)

// A trial is one installation with two replicas, each restarted when it exits, as a Deployment's would be.
type trial struct {
	*scene.Scene
	t                     *testing.T
	config                string
	apiServer, prometheus *relay
	replicas              [2]*supervised
	checker               *checker
	// outage is how long a fault lasts once it has shown.
	outage time.Duration
	serial int
	// healthyGoroutines is from before any fault. Just after one, watches that are still reconnecting make the count too low.
	healthyGoroutines int
}

func newTrial(t *testing.T, cluster *testcluster.Cluster) *trial {
	tr := &trial{Scene: scene.New(t, cluster, ""), t: t}
	tr.prometheus = newRelay(t, testcluster.NewPrometheus(t, testcluster.PrometheusOptions{}).URL)
	tr.config = trialConfig(tr.prometheus.address)
	tr.Write(tr.config)
	tr.addForeignDeployment()
	tr.checker = startChecker(tr)

	options := tr.Options()
	options.Kubeconfig = tr.throughRelay(tr.Account(scene.Rule("*", "*")).Kubeconfig)
	for i := range tr.replicas {
		tr.replicas[i] = supervise(t, options)
	}
	tr.settle()
	tr.healthyGoroutines = tr.goroutines()
	tr.t.Logf("%d goroutines", tr.healthyGoroutines)
	return tr
}

func trialConfig(prometheus string) string {
	var windows []string
	for at, i := time.Now().UTC().Truncate(cyclePeriod), 0; i < 450; at, i = at.Add(cyclePeriod), i+1 {
		windows = append(windows, fmt.Sprintf("{from: %q, until: %q, nodeCount: 2}",
			at.Add(cyclePeriod/2).Format(time.RFC3339), at.Add(cyclePeriod).Format(time.RFC3339)))
	}
	return fmt.Sprintf(`$AUTH
prometheus: {url: "http://%s"}
pools:
  - {name: cyclic, hardwareProfile: {cpu: 1}, leadTime: 0s, nodeCount: 1, windows: [%s]}
  - {name: held, hardwareProfile: {cpu: 1}, maxNodeCount: 1000}
  - {name: capped, hardwareProfile: {cpu: 1}, nodeCount: %d, maxNodeCount: %[3]d}
  - {name: taken, hardwareProfile: {cpu: 1}, nodeCount: 5}
  - {name: lost, hardwareProfile: {cpu: 1}, nodeCount: 5, namespace: missing}
  - {name: polled, hardwareProfile: {cpu: 1}, triggers: [{name: load, query: vector(%d), interval: 1s, staleAfter: 1h}],
     forecast: {query: vector(1), observeOnly: true, history: 1d}}
  - {name: steady, hardwareProfile: {cpu: 1}, floor: %d, podSelector: app=none}
`, prometheus, strings.Join(windows, ", "), capCount, polledCount, steadyCount)
}

// addForeignDeployment takes the name of pool taken's Deployment.
func (tr *trial) addForeignDeployment() {
	pod := tr.Pod("foreign", "1")
	_, err := tr.Cluster.Client.AppsV1().Deployments(tr.Namespace).Create(tr.t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "c3pp-taken"},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		},
	}, metav1.CreateOptions{})
	require.NoError(tr.t, err)
}

func (tr *trial) throughRelay(kubeconfig string) string {
	tr.apiServer = newRelay(tr.t, tr.Cluster.Config.Host)
	settings, err := clientcmd.LoadFromFile(kubeconfig)
	require.NoError(tr.t, err)
	for _, cluster := range settings.Clusters {
		cluster.Server = (&url.URL{Scheme: "https", Host: tr.apiServer.address}).String()
	}
	require.NoError(tr.t, clientcmd.WriteToFile(*settings, kubeconfig))
	return kubeconfig
}

// during sends holds while a fault runs its course, and then checks that all is well and nothing was lost.
func (tr *trial) during(inject func(*trial)) {
	ctx, stop := context.WithCancel(tr.t.Context())
	defer stop()
	var sender sync.WaitGroup
	var acknowledged []string
	sender.Go(func() { acknowledged = tr.sendHolds(ctx) })
	inject(tr)
	tr.settle()
	stop()
	sender.Wait()

	require.NotEmpty(tr.t, acknowledged)
	var stored []api.Hold
	for _, replica := range tr.replicas {
		replica.current().WaitFor("held", func(c *assert.CollectT, status api.Status) {
			var ids []string
			for _, hold := range status.Holds {
				ids = append(ids, hold.ID)
			}
			assert.Subset(c, ids, acknowledged)
			deployment, err := tr.Deployment("held")
			require.NoError(c, err)
			assert.Len(c, ids, int(*deployment.Spec.Replicas))
			stored = status.Holds
		})
	}
	tr.checker.releasing(func() {
		for _, hold := range stored {
			tr.leader().current().Must(tr.t, http.MethodDelete, "/api/v1/pools/held/holds/"+hold.ID, "")
		}
	})
	tr.expectNoLeak()
	require.Empty(tr.t, tr.checker.violations())
}

// sendHolds asks each replica in turn for one more placeholder, and returns the holds that were acknowledged.
func (tr *trial) sendHolds(ctx context.Context) (acknowledged []string) {
	ticker := time.NewTicker(400 * time.Millisecond)
	defer ticker.Stop()
	for ctx.Err() == nil {
		tr.serial++
		id, pools := "h"+strconv.Itoa(tr.serial), tr.replicas[tr.serial%2].url+"/api/v1/pools/"
		brief, cancel := context.WithTimeout(tr.t.Context(), 2*time.Second)
		if status, _, _ := scene.Send(brief, http.MethodPut, pools+"held/holds/"+id, `{"nodeCount": 1, "ttl": "1h"}`); status/100 == 2 {
			acknowledged = append(acknowledged, id)
			_, _, _ = scene.Send(brief, http.MethodPut, pools+"capped/holds/big", `{"nodeCount": 50, "ttl": "2s"}`)
		}
		cancel()
		<-ticker.C
	}
	return acknowledged
}

// settle waits until both replicas are well and the schedule is followed again, with no help.
func (tr *trial) settle() {
	testcluster.Eventually(tr.t, func(c *assert.CollectT) {
		leaders := 0
		for _, supervised := range tr.replicas {
			replica := supervised.current()
			state := replica.State(c)
			assert.Empty(c, state.ClusterError+state.ConfigError)
			for _, pool := range []string{"cyclic", "held", "polled", "steady"} {
				for _, condition := range replica.Status(c, pool).Conditions {
					// No scheduler runs here, so after ten minutes the placeholders are rightly said not to start.
					assert.Equal(c, "NotStarting", condition.Reason, "pool %s: %s", pool, condition.Message)
				}
			}
			if state.Leading {
				leaders++
			}
		}
		assert.Equal(c, 1, leaders)
	})
	tr.leader().current().WaitForCondition("taken", "NameConflict", "c3pp-taken")
	tr.leader().current().WaitForCondition("lost", "ApplyFailing", "missing")
	for pool, count := range map[string]int{"steady": steadyCount, "polled": polledCount, "capped": capCount} {
		tr.WaitForCount(pool, count)
	}
	tr.waitForCycle()
}

// waitForCycle waits until the Deployment has been seen at both counts, each when the schedule asks for it.
func (tr *trial) waitForCycle() {
	seen := map[int32]bool{}
	testcluster.Eventually(tr.t, func(c *assert.CollectT) {
		deployment, err := tr.Deployment("cyclic")
		require.NoError(c, err)
		now := time.Now()
		if want := 1 + int32(now.Sub(now.Truncate(cyclePeriod))/(cyclePeriod/2)); *deployment.Spec.Replicas == want {
			seen[want] = true
		}
		assert.Len(c, seen, 2)
	})
}

func (tr *trial) leader() *supervised {
	var leader *supervised
	testcluster.Eventually(tr.t, func(c *assert.CollectT) {
		for _, replica := range tr.replicas {
			if replica.current().State(c).Leading {
				leader = replica
			}
		}
		assert.NotNil(c, leader)
	})
	return leader
}

func (tr *trial) otherThan(replica *supervised) *supervised {
	if tr.replicas[0] == replica {
		return tr.replicas[1]
	}
	return tr.replicas[0]
}

// goroutines is summed over both replicas, so that it does not matter which one leads.
func (tr *trial) goroutines() (total int) {
	http.DefaultClient.CloseIdleConnections()
	for _, replica := range tr.replicas {
		_, rest, found := strings.Cut(replica.current().Must(tr.t, http.MethodGet, "/metrics", ""), "\ngo_goroutines ")
		require.True(tr.t, found)
		count, err := strconv.Atoi(strings.Fields(rest)[0])
		require.NoError(tr.t, err)
		total += count
	}
	return total
}

func (tr *trial) expectNoLeak() {
	// Idle connections come and go, each with a goroutine or two.
	const slack = 8
	testcluster.Eventually(tr.t, func(c *assert.CollectT) { assert.LessOrEqual(c, tr.goroutines(), tr.healthyGoroutines+slack) })
	tr.t.Logf("%d goroutines", tr.goroutines())
}
