package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func runDoctor(t *testing.T, args ...string) (output string, status int) {
	binary, err := testcluster.Binary()
	require.NoError(t, err)
	doctor := exec.CommandContext(t.Context(), binary, append([]string{"doctor", "--kubeconfig", cluster.Kubeconfig}, args...)...)
	doctor.Env = testcluster.Environment()
	printed, _ := doctor.CombinedOutput()
	return string(printed), doctor.ProcessState.ExitCode()
}

func TestDoctorFailsOnErrorsAndNotOnWarnings(t *testing.T) {
	t.Parallel()
	namespace, path := cluster.Namespace(t), filepath.Join(t.TempDir(), "forewarm.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`
x-pool: &pool {hardwareProfile: {cpu: 1}, nodeSelector: {test: doctor}}
pools: [{<<: *pool, name: cold}, {<<: *pool, name: private, imagePullSecrets: [registry]}]`), 0o600))

	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{"--pool", "cold", "--timeout", "0"}, 0, `(?s)^warning: pool cold: no node matches .*\[nodes\]\n    fix: .*\nChecked 1 pool: 0 errors, 1 warning\.\n.*forewarm status`},
		{nil, 1, "error: pool private: pull secret registry does not exist in namespace " + namespace},
		{[]string{"--output", "json"}, 1, `"severity": "error",\s+"check": "pull-secret",\s+"pool": "private"`},
		{[]string{"--service-account", namespace + "/default"}, 1, "error: installation: across the cluster, ServiceAccount " + namespace + "/default may not"},
		{[]string{"--service-account", "default"}, 2, "write namespace/name"},
	} {
		output, status := runDoctor(t, append([]string{"-c", path, "-n", namespace}, c.args...)...)
		assert.Equal(t, c.status, status, c.args)
		assert.Regexp(t, c.want, output)
	}
}

func TestDoctorFindsNothingInWhatTheDaemonWrote(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pools: [{name: web, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, nodeCount: 1, images: [shop]}]")
	cluster.Node(t, testcluster.Node{Labels: s.OwnNodes()})
	s.Start().WaitForWarm("web", 1)

	output, status := runDoctor(t, "-c", s.Config, "-n", s.Namespace, "--instance", s.Namespace)
	assert.Zero(t, status)
	assert.Regexp(t, `^Checked 1 pool: 0 errors, 0 warnings\.\n`, output)
}

func TestDoctorChecksWhatWasSetThroughTheAPI(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "$AUTH\npools:\n"+smallPool("web", 0))
	daemon := s.Start()
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/web", `{"imagePullSecrets": ["overridden"]}`)
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/made", `{"hardwareProfile": {"cpu": 1}, "imagePullSecrets": ["own"]}`)

	output, _ := runDoctor(t, "-c", s.Config, "-n", s.Namespace, "--instance", s.Namespace)
	assert.Contains(t, output, "pool web: pull secret overridden does not exist")
	assert.Contains(t, output, "pool made: pull secret own does not exist")
}

func TestDoctorFindsTheNamespaceOfAHelmInstall(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "pools: [{name: web, namespace: $NS, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, nodeCount: 1}]")
	cluster.Node(t, testcluster.Node{Labels: s.OwnNodes()})
	s.Start().WaitForWarm("web", 1)
	rendered, err := testcluster.Helm(cluster.Kubeconfig, "fullnameOverride: "+s.Namespace,
		"template", "forewarm", "deploy/helm/forewarm", "--namespace", s.Namespace, "--show-only", "templates/deployment.yaml")
	require.NoError(t, err)
	var daemon appsv1.Deployment
	require.NoError(t, yaml.Unmarshal([]byte(rendered), &daemon))
	daemon.Spec.Replicas = new(int32(0)) // the scene's process stands in for its pods
	_, err = cluster.Client.AppsV1().Deployments(s.Namespace).Create(t.Context(), &daemon, metav1.CreateOptions{})
	require.NoError(t, err)

	output, status := runDoctor(t, "-c", s.Config, "--instance", s.Namespace)

	assert.Zero(t, status)
	assert.Regexp(t, `^Checked 1 pool: 0 errors, 0 warnings\.\n`, output)
}
