package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestDoctorFailsOnErrorsAndNotOnWarnings(t *testing.T) {
	t.Parallel()
	binary, err := testcluster.Binary()
	require.NoError(t, err)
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
		doctor := exec.CommandContext(t.Context(), binary, append([]string{"doctor", "-c", path, "-n", namespace, "--kubeconfig", cluster.Kubeconfig}, c.args...)...)
		doctor.Env = testcluster.Environment()
		output, _ := doctor.CombinedOutput()
		assert.Equal(t, c.status, doctor.ProcessState.ExitCode(), c.args)
		assert.Regexp(t, c.want, string(output))
	}
}

func TestDoctorFindsNothingInWhatTheDaemonWrote(t *testing.T) {
	t.Parallel()
	binary, err := testcluster.Binary()
	require.NoError(t, err)
	s := scene.New(t, cluster, "pools: [{name: web, hardwareProfile: {cpu: 1}, nodeSelector: {test: $NS}, nodeCount: 1, images: [shop]}]")
	cluster.Node(t, testcluster.Node{Labels: s.OwnNodes()})
	s.Start().WaitForWarm("web", 1)

	doctor := exec.CommandContext(t.Context(), binary, "doctor", "-c", s.Config, "-n", s.Namespace, "--instance", s.Namespace, "--kubeconfig", cluster.Kubeconfig)
	doctor.Env = testcluster.Environment()
	output, err := doctor.CombinedOutput()
	assert.NoError(t, err)
	assert.Regexp(t, `^Checked 1 pool: 0 errors, 0 warnings\.\n`, string(output))
}

func TestDoctorChecksWhatWasSetThroughTheAPI(t *testing.T) {
	t.Parallel()
	binary, err := testcluster.Binary()
	require.NoError(t, err)
	s := scene.New(t, cluster, "$AUTH\npools:\n"+smallPool("web", 0))
	daemon := s.Start()
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/web", `{"imagePullSecrets": ["overridden"]}`)
	daemon.Must(t, http.MethodPatch, "/api/v1/pools/made", `{"hardwareProfile": {"cpu": 1}, "imagePullSecrets": ["own"]}`)

	doctor := exec.CommandContext(t.Context(), binary, "doctor", "-c", s.Config, "-n", s.Namespace, "--instance", s.Namespace, "--kubeconfig", cluster.Kubeconfig)
	doctor.Env = testcluster.Environment()
	output, _ := doctor.CombinedOutput()
	assert.Contains(t, string(output), "pool web: pull secret overridden does not exist")
	assert.Contains(t, string(output), "pool made: pull secret own does not exist")
}
