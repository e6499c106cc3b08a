// Package scene sets up one installation of Forewarm in a namespace of the test cluster.
package scene

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
)

// AdminToken is in the file that $AUTH names.
const AdminToken = "admin-token-for-tests-0123456789"

// Scene has a namespace, which is also its instance name, and a configuration file.
type Scene struct {
	T         testing.TB
	Cluster   *testcluster.Cluster
	Namespace string
	Dir       string
	Config    string
}

// New writes the configuration, and starts nothing.
func New(t testing.TB, cluster *testcluster.Cluster, config string) *Scene {
	t.Helper()
	s := &Scene{T: t, Cluster: cluster, Namespace: cluster.Namespace(t), Dir: t.TempDir()}
	s.Config = filepath.Join(s.Dir, "forewarm.yaml")
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "admin"), []byte(AdminToken), 0o600))
	s.Write(config)
	return s
}

// Write replaces the file. $NS is the namespace, $DIR the file's folder, and $AUTH a line that gives AdminToken its role.
func (s *Scene) Write(config string) {
	s.T.Helper()
	auth := "auth: {tokens: [{name: admin, role: admin, tokenFile: " + filepath.Join(s.Dir, "admin") + "}]}"
	config = strings.NewReplacer("$NS", s.Namespace, "$DIR", s.Dir, "$AUTH", auth).Replace(config)
	require.NoError(s.T, os.WriteFile(s.Config+".new", []byte(config), 0o600))
	require.NoError(s.T, os.Rename(s.Config+".new", s.Config))
}

// Options are those of a replica of this installation.
func (s *Scene) Options(args ...string) testcluster.DaemonOptions {
	return testcluster.DaemonOptions{
		Config: s.Config, Kubeconfig: s.Cluster.Kubeconfig,
		Args: append([]string{"--namespace", s.Namespace, "--instance", s.Namespace}, args...),
	}
}

// Start runs a replica, and waits until it is ready.
func (s *Scene) Start(args ...string) *Replica {
	s.T.Helper()
	return &Replica{Daemon: testcluster.Forewarm(s.T, s.Options(args...)), T: s.T}
}

// OwnNodes are the labels that `nodeSelector: {test: $NS}` selects.
func (s *Scene) OwnNodes() map[string]string { return map[string]string{"test": s.Namespace} }

// Deployment reads a pool's placeholder Deployment.
func (s *Scene) Deployment(pool string) (*appsv1.Deployment, error) {
	return s.Cluster.Client.AppsV1().Deployments(s.Namespace).Get(s.T.Context(), "c3pp-"+pool, metav1.GetOptions{})
}

// WaitForCount waits until a pool's Deployment has that many replicas, and returns it.
func (s *Scene) WaitForCount(pool string, count int) (deployment *appsv1.Deployment) {
	s.T.Helper()
	testcluster.Eventually(s.T, func(c *assert.CollectT) {
		var err error
		deployment, err = s.Deployment(pool)
		require.NoError(c, err)
		assert.Equal(c, count, int(*deployment.Spec.Replicas), "the replicas of pool %s", pool)
	})
	return deployment
}

// Replica is a running daemon.
type Replica struct {
	*testcluster.Daemon
	T testing.TB
}

// Send makes a request with AdminToken if it writes, and returns the answer's status and body.
func Send(ctx context.Context, method, url, body string) (int, string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	if method != http.MethodGet {
		request.Header.Set("Authorization", "Bearer "+AdminToken)
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return response.StatusCode, string(answer), err
}

// Must makes a request that has to succeed, and returns the answer's body.
func (r *Replica) Must(t require.TestingT, method, path, body string) string {
	status, answer, err := Send(r.T.Context(), method, r.URL+path, body)
	require.NoError(t, err)
	require.Less(t, status, 300, "%s %s: %s", method, path, answer)
	return answer
}

// Status reads a pool's status.
func (r *Replica) Status(t require.TestingT, pool string) (status api.Status) {
	require.NoError(t, json.Unmarshal([]byte(r.Must(t, http.MethodGet, "/api/v1/pools/"+pool+"/status", "")), &status))
	return status
}

// State reads the replica's own state.
func (r *Replica) State(t require.TestingT) (state api.Daemon) {
	require.NoError(t, json.Unmarshal([]byte(r.Must(t, http.MethodGet, "/api/v1/daemon", "")), &state))
	return state
}

// WaitFor waits until a pool's status passes check.
func (r *Replica) WaitFor(pool string, check func(*assert.CollectT, api.Status)) {
	r.T.Helper()
	testcluster.Eventually(r.T, func(c *assert.CollectT) { check(c, r.Status(c, pool)) })
}

// WaitForWarm waits until a pool has that many warm placeholders.
func (r *Replica) WaitForWarm(pool string, warm int) {
	r.T.Helper()
	r.WaitFor(pool, func(c *assert.CollectT, status api.Status) {
		assert.Equal(c, warm, status.Warm, "warm in pool %s", pool)
	})
}

// WaitForCondition waits until a pool has a condition whose message holds text.
func (r *Replica) WaitForCondition(pool, conditionType, text string) {
	r.T.Helper()
	r.WaitFor(pool, func(c *assert.CollectT, status api.Status) {
		condition := meta.FindStatusCondition(status.Conditions, conditionType)
		require.NotNil(c, condition, "no %s among %v", conditionType, status.Conditions)
		assert.Contains(c, condition.Message, text)
	})
}

// WaitForMetric waits until /metrics has a line.
func (r *Replica) WaitForMetric(line string) {
	r.T.Helper()
	testcluster.Eventually(r.T, func(c *assert.CollectT) {
		assert.True(c, strings.Contains(r.Must(c, http.MethodGet, "/metrics", ""), "\n"+line+"\n"), "no metric line %s", line)
	})
}

// WaitToLead waits until the replica holds the Lease.
func (r *Replica) WaitToLead() {
	r.T.Helper()
	testcluster.Eventually(r.T, func(c *assert.CollectT) { assert.True(c, r.State(c).Leading) })
}
