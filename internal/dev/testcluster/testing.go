package testcluster

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/tools"
)

// Main is the body of a TestMain: it stores a running cluster in *cluster, runs the tests and stops it.
func Main(m *testing.M, cluster **Cluster, options Options) {
	c, err := Start(context.Background(), options)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer c.Stop()
	*cluster = c
	m.Run()
}

// New starts a cluster for one test alone, such as one that stops the API server.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(c.Stop)
	return c
}

// Program returns the path of a program that `make tools` installs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := tools.Path(name)
	require.NoError(t, err)
	return path
}

// Eventually polls until check's assertions all hold.
func Eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Timeout, pollInterval)
}

// A Step is a part of a test that builds on the parts before it.
type Step struct {
	Name string
	Run  func(*testing.T)
}

// Steps runs each step as a subtest, and stops at the first that fails.
func Steps(t *testing.T, steps []Step) {
	for _, step := range steps {
		if !t.Run(step.Name, step.Run) {
			return
		}
	}
}

var serial atomic.Int64

func uniqueName(prefix string) string { return fmt.Sprintf("%s%d", prefix, serial.Add(1)) }

// Namespace makes a fresh namespace. Its name is also a valid pool or instance name. Afterwards its
// workloads are deleted; the namespace stays, since deleting one costs more CPU than most tests.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	name := uniqueName("test")
	require.NoError(t, c.CreateNamespace(t.Context(), name, nil))
	t.Cleanup(func() {
		apps := c.Client.AppsV1()
		for _, deleteAll := range []func(context.Context, metav1.DeleteOptions, metav1.ListOptions) error{
			apps.Deployments(name).DeleteCollection, apps.DaemonSets(name).DeleteCollection,
			apps.StatefulSets(name).DeleteCollection, c.Client.CoreV1().Pods(name).DeleteCollection,
		} {
			logCleanup(t, deleteAll(context.Background(), *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
		}
	})
	return name
}

// Node adds a node for the length of a test, and returns its name.
func (c *Cluster) Node(t testing.TB, node Node) string {
	t.Helper()
	name, err := c.AddNode(t.Context(), node)
	require.NoError(t, err)
	t.Cleanup(func() { logCleanup(t, c.RemoveNode(context.Background(), name)) })
	return name
}

// NodeGroup launches nodes on demand for the length of a test.
func (c *Cluster) NodeGroup(t testing.TB, group NodeGroup) *Launcher {
	t.Helper()
	launcher, err := c.AddNodeGroup(group)
	require.NoError(t, err)
	t.Cleanup(func() { logCleanup(t, launcher.Close(context.Background())) })
	return launcher
}

// NodePool has Karpenter buy nodes for the length of a test.
func (c *Cluster) NodePool(t testing.TB, pool NodePool) *Fleet {
	t.Helper()
	fleet, err := c.AddNodePool(t.Context(), pool)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("karpenter printed about NodePool %s:\n%s", fleet.Name, fleet.logs())
		}
		logCleanup(t, fleet.Close(context.Background()))
	})
	return fleet
}

// logCleanup only logs, because a test may leave the API server stopped.
func logCleanup(t testing.TB, err error) {
	if err != nil {
		t.Logf("clean up: %v", err)
	}
}

// Forewarm starts the daemon and waits until it is ready. If the test fails, the daemon's logs are printed.
func Forewarm(t testing.TB, options DaemonOptions) *Daemon {
	t.Helper()
	daemon, err := StartDaemon(options)
	require.NoError(t, err)
	t.Cleanup(func() {
		daemon.Kill()
		assert.NotContains(t, daemon.Logs(), "WARNING: DATA RACE")
		if t.Failed() {
			t.Logf("forewarm at %s printed:\n%s", daemon.URL, daemon.Tail(200))
		}
	})
	require.NoError(t, daemon.WaitReady(t.Context()))
	return daemon
}

// NewPrometheus runs a Prometheus for the length of a test.
func NewPrometheus(t testing.TB, options PrometheusOptions) *Prometheus {
	t.Helper()
	prometheus, err := StartPrometheus(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(prometheus.Close)
	return prometheus
}
