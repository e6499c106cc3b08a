package deploy

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/internal/api"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

const (
	daemonUser = "system:serviceaccount:ops:forewarm"

	auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, users: ["` + daemonUser + `"]}]
`
	releaseValues = `
poolNamespaces: [ci]
workloadNamespaces: [shop]
access:
  viewers: [{kind: ServiceAccount, namespace: ci, name: viewer}]
  requesters: [{kind: ServiceAccount, namespace: ci, name: requester}]
  admins: [{kind: ServiceAccount, namespace: ci, name: admin}]
config:
  pools:
    - {name: own, hardwareProfile: {cpu: 1, memory: 1Gi}, nodeCount: 1, images: [example.org/app:1]}
    - {name: away, namespace: ci, hardwareProfile: {cpu: 1, memory: 1Gi}, nodeCount: 1, images: [example.org/app:1]}
    - {name: floor, hardwareProfile: {cpu: 1, memory: 1Gi}, floor: 3, podSelector: app=shop, podNamespaces: [shop]}
    - {name: follower, workload: {kind: Deployment, namespace: shop, name: shop}, percentage: 50}
`
	shop = `
metadata: {name: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: "example.org/shop:1", resources: {requests: {cpu: 1, memory: 1Gi}}}]}
`
)

// A release is the chart on the control plane. No kubelet runs its pods, so a process stands in for them,
// with their arguments, config and service account.
type release struct {
	*testcluster.Cluster
	daemon   *testcluster.Daemon
	auditLog string
}

// The steps build on each other, so the first failure ends the test.
func TestTheDaemonUnderTheChartsRights(t *testing.T) {
	r := install(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"every kind of pool warms up in restricted namespaces", r.poolsWarmUp},
		{"each API role allows its own requests and no more", r.rolesApply},
		{"a pool can be made, changed and removed", r.poolLifeCycle},
		{"the API server refused the daemon nothing", r.nothingRefused},
		{"the daemon has no rights beyond its namespaces", r.noSpareRights},
		{"an upgrade grants what a CapacityBuffer needs, with no restart", r.bufferLifeCycle},
		{"uninstalling removes the placeholders and keeps the stored state", r.uninstall},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

// newRelease has a control plane with one node, which audits the daemon. Nothing is installed yet.
func newRelease(t *testing.T) *release {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "audit.yaml"), []byte(auditPolicy), 0o600))
	r := &release{auditLog: filepath.Join(dir, "audit.log")}
	r.Cluster = testcluster.New(t, testcluster.Options{
		APIServerArgs: []string{"--audit-policy-file=" + filepath.Join(dir, "audit.yaml"), "--audit-log-path=" + r.auditLog},
	})
	r.Node(t, testcluster.Node{CPU: "32", Memory: "64Gi"})
	return r
}

func install(t *testing.T) *release {
	r := newRelease(t)
	restricted := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	for namespace, labels := range map[string]map[string]string{"ops": restricted, "ci": restricted, "shop": nil} {
		require.NoError(t, r.CreateNamespace(t.Context(), namespace, labels))
	}
	var workload appsv1.Deployment
	require.NoError(t, yaml.Unmarshal([]byte(shop), &workload))
	_, err := r.Client.AppsV1().Deployments("shop").Create(t.Context(), &workload, metav1.CreateOptions{})
	require.NoError(t, err)

	_, err = testcluster.Helm(r.Kubeconfig, releaseValues, "install", "forewarm", chart, "--namespace=ops", "--wait", "--timeout=2m")
	require.NoError(t, err)
	r.startDaemon(t, filepath.Join(r.Dir, "forewarm.yaml"))
	return r
}

func (r *release) startDaemon(t *testing.T, configFile string) {
	config, err := r.Client.CoreV1().ConfigMaps("ops").Get(t.Context(), "forewarm", metav1.GetOptions{})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(configFile, []byte(config.Data["forewarm.yaml"]), 0o600))
	deployment, err := r.Client.AppsV1().Deployments("ops").Get(t.Context(), "forewarm", metav1.GetOptions{})
	require.NoError(t, err)
	pod := deployment.Spec.Template.Spec
	identity, err := r.ServiceAccount(t.Context(), "ops", pod.ServiceAccountName)
	require.NoError(t, err)

	expand := strings.NewReplacer("$(POD_NAMESPACE)", "ops", "$(POD_IMAGE)", pod.Containers[0].Image).Replace
	var args []string
	for _, arg := range pod.Containers[0].Args[1:] {
		if !strings.HasPrefix(arg, "--config=") && !strings.HasPrefix(arg, "--listen=") {
			args = append(args, expand(arg))
		}
	}
	r.daemon = testcluster.Forewarm(t, testcluster.DaemonOptions{Config: configFile, Kubeconfig: identity.Kubeconfig, Args: args})
}

func (r *release) caller(t *testing.T, account string) *api.Client {
	identity, err := r.ServiceAccount(t.Context(), "ci", account)
	require.NoError(t, err)
	client, err := api.NewClient(api.ClientOptions{Server: r.daemon.URL, Token: identity.Token})
	require.NoError(t, err)
	return client
}

func (r *release) awaitWarm(t *testing.T, pool string, count int) {
	t.Helper()
	viewer := r.caller(t, "viewer")
	testcluster.Eventually(t, func(c *assert.CollectT) {
		status, err := viewer.Status(t.Context(), pool, false)
		require.NoError(c, err)
		assert.Equal(c, []int{count, count}, []int{status.DesiredPods, status.Warm}, "%s: %v", pool, status.Conditions)
	})
}

func (r *release) poolsWarmUp(t *testing.T) {
	for _, pool := range []string{"own", "away", "floor", "follower"} {
		r.awaitWarm(t, pool, 1)
	}
}

func failure[T any](_ T, err error) error { return err }

// Reads are open on loopback, so the viewer role is tried in test/node.
func (r *release) rolesApply(t *testing.T) {
	ctx, hold := t.Context(), api.HoldRequest{ID: "build", NodeCount: ptr.To(2), TTL: "1h"}
	for _, request := range []struct {
		name, needs string
		send        func(*api.Client) error
	}{
		{"hold", "requester", func(c *api.Client) error { return failure(c.PutHold(ctx, "away", hold)) }},
		{"release", "requester", func(c *api.Client) error { return failure(c.Release(ctx, "away", hold.ID)) }},
		{"breaker", "admin", func(c *api.Client) error { return failure(c.SetBreaker(ctx, "own", true, "")) }},
	} {
		allowed := false
		for _, account := range []string{"stranger", "viewer", "requester", "admin"} {
			err := request.send(r.caller(t, account))
			var problem *api.Problem
			if allowed = allowed || account == request.needs; allowed {
				assert.NoError(t, err, "%s as %s", request.name, account)
			} else if assert.ErrorAs(t, err, &problem, "%s as %s", request.name, account) {
				assert.Equal(t, http.StatusForbidden, problem.Status)
			}
		}
	}
}

func (r *release) poolLifeCycle(t *testing.T) {
	admin := r.caller(t, "admin")
	for count := 1; count <= 2; count++ {
		require.NoError(t, failure(admin.Ensure(t.Context(), "made", fmt.Appendf(nil,
			`{"namespace": "ci", "hardwareProfile": {"cpu": 1, "memory": "1Gi"}, "nodeCount": %d, "images": ["example.org/app:%[1]d"]}`, count), "")))
		r.awaitWarm(t, "made", count)
	}

	require.NoError(t, failure(admin.Terminate(t.Context(), "made")))

	testcluster.Eventually(t, func(c *assert.CollectT) { assert.Empty(c, r.pods(t, c, "forewarm.io/pool=made")) })
}

func (r *release) pods(t *testing.T, c require.TestingT, selector string) []corev1.Pod {
	pods, err := r.Client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(c, err)
	return pods.Items
}

func (r *release) nothingRefused(t *testing.T) {
	log, err := os.ReadFile(r.auditLog)
	require.NoError(t, err)
	require.NotEmpty(t, log)

	for entry := range strings.Lines(string(log)) {
		assert.NotEqualValues(t, http.StatusForbidden, gjson.Get(entry, "responseStatus.code").Int(), gjson.Get(entry, "responseStatus.message").Str)
	}
}

func (r *release) noSpareRights(t *testing.T) {
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "get", Resource: "secrets", Namespace: "ops"},
		{Verb: "list", Resource: "pods"},
		{Verb: "list", Resource: "configmaps", Namespace: "ci"},
		{Verb: "create", Resource: "pods", Namespace: "shop"},
		{Verb: "delete", Resource: "pods", Namespace: "shop"},
		{Verb: "patch", Group: "apps", Resource: "deployments", Namespace: "shop"},
		{Verb: "create", Group: "apps", Resource: "daemonsets", Namespace: "kube-system"},
		{Verb: "patch", Resource: "nodes"},
		{Verb: "patch", Resource: "events", Namespace: "ops"},
		{Verb: "create", Resource: "podtemplates", Namespace: "ops"},
		{Verb: "delete", Group: "scheduling.k8s.io", Resource: "priorityclasses"},
		{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: "ops", Name: "other"},
	} {
		review, err := r.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: daemonUser, ResourceAttributes: &right},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.False(t, review.Status.Allowed, "%+v", right)
	}
}

// The daemon still runs, as it does for a moment in a real uninstall.
func (r *release) uninstall(t *testing.T) {
	require.NotEmpty(t, r.pods(t, t, "forewarm.io/instance"))

	_, err := testcluster.Helm(r.Kubeconfig, "", "uninstall", "forewarm", "--namespace=ops")

	require.NoError(t, err)
	testcluster.Eventually(t, func(c *assert.CollectT) {
		assert.Empty(c, r.pods(t, c, "app!=shop"))
		classes, err := r.Client.SchedulingV1().PriorityClasses().List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		for _, class := range classes.Items {
			assert.NotContains(c, class.Name, "forewarm")
		}
	})
	_, err = r.Client.CoreV1().ConfigMaps("ops").Get(t.Context(), "forewarm-pool-own", metav1.GetOptions{})
	assert.NoError(t, err)
}
