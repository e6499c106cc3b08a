package scene

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// Rule allows verbs on resources of any group. Both are lists of words.
func Rule(verbs, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{"*"}, Verbs: strings.Fields(verbs), Resources: strings.Fields(resources)}
}

// Account returns a ServiceAccount that has these rights in the whole cluster. Call it once.
func (s *Scene) Account(rules ...rbacv1.PolicyRule) testcluster.Identity {
	s.T.Helper()
	ctx, rbac, name := s.T.Context(), s.Cluster.Client.RbacV1(), metav1.ObjectMeta{Name: s.Namespace}
	_, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: rules}, metav1.CreateOptions{})
	require.NoError(s.T, err)
	_, err = rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: s.Namespace},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: s.Namespace, Name: "daemon"}},
	}, metav1.CreateOptions{})
	require.NoError(s.T, err)
	identity, err := s.Cluster.ServiceAccount(ctx, s.Namespace, "daemon")
	require.NoError(s.T, err)
	return identity
}

// SetRights replaces those of the scene's Account.
func (s *Scene) SetRights(rules ...rbacv1.PolicyRule) {
	s.T.Helper()
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}, Rules: rules}
	_, err := s.Cluster.Client.RbacV1().ClusterRoles().Update(s.T.Context(), role, metav1.UpdateOptions{})
	require.NoError(s.T, err)
}

// ForbidPods fills the namespace's quota of pods. The quota is named after the namespace.
func (s *Scene) ForbidPods() {
	s.T.Helper()
	quotas := s.Cluster.Client.CoreV1().ResourceQuotas(s.Namespace)
	_, err := quotas.Create(s.T.Context(), &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}},
	}, metav1.CreateOptions{})
	require.NoError(s.T, err)
	testcluster.Eventually(s.T, func(c *assert.CollectT) {
		quota, err := quotas.Get(s.T.Context(), s.Namespace, metav1.GetOptions{})
		require.NoError(c, err)
		assert.NotEmpty(c, quota.Status.Hard)
	})
}
