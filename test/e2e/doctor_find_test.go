package e2e

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestDoctorFindsTheNamespaceOfAHelmInstall(t *testing.T) {
	t.Parallel()
	binary, err := testcluster.Binary()
	require.NoError(t, err)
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

	doctor := exec.CommandContext(t.Context(), binary, "doctor", "-c", s.Config, "--instance", s.Namespace, "--kubeconfig", cluster.Kubeconfig)
	doctor.Env = testcluster.Environment()
	output, err := doctor.CombinedOutput()

	assert.NoError(t, err)
	assert.Regexp(t, `^Checked 1 pool: 0 errors, 0 warnings\.\n`, string(output))
}
