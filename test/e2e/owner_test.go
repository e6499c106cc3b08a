package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestTheDaemonStartsAfreshWhenItsOwnerIsMadeAgain(t *testing.T) {
	t.Parallel()
	// There are no pools, so the priority classes that other tests use never belong to this owner.
	s := scene.New(t, cluster, "pools: []")
	exit := func(daemon *testcluster.Daemon, want string) {
		status, err := daemon.Wait(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 1, status)
		assert.Contains(t, daemon.Logs(), want)
	}
	orphan, err := testcluster.StartDaemon(s.Options("--owner", "clusterrole/"+s.Namespace))
	require.NoError(t, err)
	t.Cleanup(orphan.Kill)
	exit(orphan, "find the --owner")

	roles, role := cluster.Client.RbacV1().ClusterRoles(), &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	_, err = roles.Create(t.Context(), role, metav1.CreateOptions{})
	require.NoError(t, err)
	daemon := s.Start("--owner", "clusterrole/"+s.Namespace)
	require.NoError(t, roles.Delete(t.Context(), role.Name, metav1.DeleteOptions{}))
	_, err = roles.Create(t.Context(), role, metav1.CreateOptions{})
	require.NoError(t, err)
	exit(daemon.Daemon, "deleted and made again")
}
