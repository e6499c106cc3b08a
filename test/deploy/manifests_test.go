package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

var manifestsDir = filepath.Join(checkout, "deploy", "manifests")

func kustomize(t *testing.T, dir string) objects {
	t.Helper()
	return parse(t, output(t, exec.Command(testcluster.Program(t, "kustomize"), "build", dir)))
}

func TestThePlainManifestsMatchTheChart(t *testing.T) {
	rendered, err := template("forewarm", "")
	require.NoError(t, err)
	want, got := parse(t, rendered), kustomize(t, manifestsDir)
	for _, object := range want {
		labels := object.GetLabels()
		delete(labels, "helm.sh/chart")
		delete(labels, "app.kubernetes.io/managed-by")
		object.SetLabels(labels)
	}
	want["ConfigMap forewarm/forewarm"].SetLabels(nil)
	delete(got, "Namespace /forewarm")

	assert.Equal(t, want, got, "run `make manifests`")
}

func TestAnOverlayCanSetTheNamespaceImageAndConfig(t *testing.T) {
	overlay := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(overlay, "base"), os.DirFS(manifestsDir)))
	require.NoError(t, os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte(`
resources: [base]
namespace: ops
images: [{name: forewarm, newName: example.org/forewarm, newTag: v2}]
configMapGenerator: [{name: forewarm, behavior: replace, literals: ["forewarm.yaml=pools: [{name: web}]"]}]
`), 0o600))

	all := kustomize(t, overlay)

	pod := as[appsv1.Deployment](t, all, "Deployment ops/forewarm").Spec.Template
	assert.Equal(t, "example.org/forewarm:v2", pod.Spec.Containers[0].Image)
	assert.Equal(t, "example.org/forewarm:v2", pod.Annotations["forewarm.io/image"])
	assert.Equal(t, "pools: [{name: web}]", as[corev1.ConfigMap](t, all, "ConfigMap ops/forewarm").Data["forewarm.yaml"])
	assert.Equal(t, "ops", as[rbacv1.ClusterRoleBinding](t, all, "ClusterRoleBinding /forewarm").Subjects[0].Namespace)
	assert.Equal(t, "ops", as[rbacv1.RoleBinding](t, all, "RoleBinding ops/forewarm-pools").Subjects[0].Namespace)
}
