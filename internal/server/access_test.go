package server

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
)

const oneNode = `{"nodeCount": 1, "ttl": "1h"}`

func asHost(host string) func(*http.Request) { return func(r *http.Request) { r.Host = host } }

// fromAfar makes a request that does not get the reads of a loopback listener.
var fromAfar = asHost("forewarm.example.org")

func TestReadsOnLoopbackNeedNoTokenUnderALoopbackName(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	for host, want := range map[string]int{
		"localhost:8080": 200, "LOCALHOST": 200, "127.0.0.1": 200, "[::1]:8080": 200,
		"rebound.example.org:8080": 401, "localhost.example.org": 401, "127.0.0.1.example.org": 401,
	} {
		assert.Equal(t, want, f.send("", http.MethodGet, web, "", asHost(host)).status, host)
	}
	assertRefused(t, f.send("wrong", http.MethodGet, web, ""), http.StatusUnauthorized, "not known")

	refused := f.send("", http.MethodPut, web+"/holds/a", oneNode, func(r *http.Request) { r.SetBasicAuth("admin", tokenOf("admin")) })
	assertRefused(t, refused, http.StatusUnauthorized, "Authorization: Bearer")
	assert.Equal(t, `Bearer realm="forewarm"`, refused.header.Get("WWW-Authenticate"))
	assert.Empty(t, f.send("", http.MethodOptions, web+"/holds/a", "").header.Get("Access-Control-Allow-Origin"))
}

func TestOffLoopbackOnlyAnonymousViewerOpensReads(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	file := *f.daemon.Board.Daemon().Config
	exposed := newServer(Options{}, false)
	request, err := http.NewRequest(http.MethodGet, "http://localhost"+web, nil)
	require.NoError(t, err)

	_, err = exposed.authenticate(request, &file, getPool)
	assert.ErrorContains(t, err, "send a token")
	file.Auth.AnonymousViewer = true
	_, err = exposed.authenticate(request, &file, getPool)
	assert.NoError(t, err)
	_, err = exposed.authenticate(request, &file, createHold)
	assert.ErrorContains(t, err, "send a token")
}

func TestATokenLimitedToPoolsSeesAndChangesOnlyThose(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	send := func(method, path, body string) reply {
		return f.send(tokenOf("webadmin"), method, path, body, fromAfar)
	}

	list := succeeds[api.PoolList](t, send(http.MethodGet, "/api/v1/pools", ""))
	require.Len(t, list.Pools, 1)
	assert.Equal(t, api.Caller{Name: "webadmin", Role: "admin", Pools: []string{"web"}}, list.Daemon.Caller)
	assert.Equal(t, http.StatusOK, send(http.MethodPost, web+"/suspend", "").status)
	for _, pool := range []string{"ci", "unknown"} {
		assertRefused(t, send(http.MethodGet, "/api/v1/pools/"+pool, ""), http.StatusForbidden, "lacks the viewer role on pool "+pool)
		assertRefused(t, send(http.MethodPatch, "/api/v1/pools/"+pool, `{"hardwareProfile": {"cpu": 1}}`), http.StatusForbidden, "admin role")
	}
}

func TestTokenFilesRotateWithNoRestart(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	waitFor := func(token string, want int) {
		t.Helper()
		testcluster.Eventually(t, func(c *assert.CollectT) { assert.Equal(c, want, f.send(token, http.MethodGet, web, "").status) })
	}
	waitFor(tokenOf("admin"), http.StatusOK)
	f.write("admin", "  the-next-one\r\n")
	waitFor("the-next-one", http.StatusOK)
	waitFor(tokenOf("admin"), http.StatusUnauthorized)

	f.write("viewer", "\n")
	require.NoError(t, os.Remove(filepath.Join(f.dir, "admin")))
	waitFor("the-next-one", http.StatusUnauthorized)
	waitFor(tokenOf("viewer"), http.StatusUnauthorized)
	waitFor(" ", http.StatusUnauthorized)
	assert.Equal(t, 2, strings.Count(f.log.String(), "a token is refused"), "once for each file")
}

// bind gives a new ServiceAccount verbs on a resource of Forewarm's, and returns its token.
func (f *fixture) bind(name, resource, verbs string, pools ...string) string {
	ctx, rbac, meta := f.t.Context(), cluster.Client.RbacV1(), metav1.ObjectMeta{Name: name}
	identity, err := cluster.ServiceAccount(ctx, f.namespace, name)
	require.NoError(f.t, err)
	rule := rbacv1.PolicyRule{APIGroups: []string{"forewarm.io"}, Resources: []string{resource}, Verbs: strings.Fields(verbs), ResourceNames: pools}
	_, err = rbac.Roles(f.namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{rule}}, metav1.CreateOptions{})
	require.NoError(f.t, err)
	_, err = rbac.RoleBindings(f.namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: f.namespace, Name: name}},
	}, metav1.CreateOptions{})
	require.NoError(f.t, err)

	// The authorizer reads from a cache, and a refusal would be remembered.
	resource, subresource, _ := strings.Cut(resource, "/")
	testcluster.Eventually(f.t, func(c *assert.CollectT) {
		review, err := clientOf(f.t, identity).AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: f.namespace, Group: "forewarm.io", Resource: resource, Subresource: subresource, Verb: rule.Verbs[0], Name: "web",
			}},
		}, metav1.CreateOptions{})
		require.NoError(c, err)
		assert.True(c, review.Status.Allowed)
	})
	return identity.Token
}

func TestKubernetesTokensHaveTheRightsOfTheirBindings(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	requests := []struct{ method, path, body string }{
		{http.MethodGet, "/api/v1/pools", ""},
		{http.MethodGet, web, ""},
		{http.MethodPut, web + "/holds/a", oneNode},
		{http.MethodPost, hook, alerts(firing("a", "web", "1"))},
		{http.MethodPost, hook, alerts(firing("a", "ci", "1"))},
		{http.MethodPost, web + "/suspend", ""},
	}
	for _, c := range []struct{ name, token, allowed, role string }{
		{"unrelated", f.bind("unrelated", "others", "get"), "......", ""},
		{"viewer", f.bind("viewer", "pools", "get list"), "yy....", "viewer"},
		{"requester", f.bind("requester", "pools/holds", "create update delete"), "yyyyy.", "requester"},
		{"requester of web", f.bind("limited", "pools/holds", "create update delete", "web"), ".yyy..", "requester"},
		{"admin", f.bind("admin", "pools", "patch delete"), "yyyyyy", "admin"},
	} {
		var allowed string
		for _, r := range requests {
			status := f.send(c.token, r.method, r.path, r.body, fromAfar).status
			allowed += map[int]string{200: "y", 201: "y", 403: "."}[status]
		}
		assert.Equal(t, c.allowed, allowed, c.name)
		if got := f.send(c.token, http.MethodGet, "/api/v1/daemon?pool=web", "", fromAfar); c.role != "" {
			assert.Equal(t, c.role, succeeds[api.Daemon](t, got).Caller.Role)
		} else {
			assertRefused(t, got, http.StatusForbidden, "bind get on pools of group forewarm.io in namespace "+f.namespace)
		}
		assert.NotContains(t, f.log.String(), c.token)
	}

	for audience, want := range map[string]int{"forewarm": http.StatusOK, "vault": http.StatusUnauthorized} {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{audience}}}
		request, err := cluster.Client.CoreV1().ServiceAccounts(f.namespace).CreateToken(t.Context(), "viewer", request, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.Equal(t, want, f.send(request.Status.Token, http.MethodGet, web, "", fromAfar).status, audience)
	}
}

func TestReplacingAHoldNeedsTheRightToUpdate(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	creator, updater := f.bind("creator", "pools/holds", "create"), f.bind("updater", "pools/holds", "create update")
	for path, body := range map[string]string{web + "/holds": `{"id": "a", "nodeCount": 1, "ttl": "1h"}`, hook: alerts(firing("a", "web", "1"))} {
		assert.Less(t, f.send(creator, http.MethodPost, path, body).status, 300)
		before := f.stored("web")
		assertRefused(t, f.send(creator, http.MethodPost, path, body), http.StatusForbidden, "bind update on pools/holds")
		assert.Equal(t, before, f.stored("web"))
		assert.Equal(t, http.StatusOK, f.send(updater, http.MethodPost, path, body).status)
	}
}

func TestADaemonThatMayNotReviewTokensSaysSo(t *testing.T) {
	t.Parallel()
	identity, err := cluster.ServiceAccount(t.Context(), cluster.Namespace(t), "powerless")
	require.NoError(t, err)
	f := start(t, twoPools, func(s *setup) { s.server.Client = clientOf(t, identity) })
	assertRefused(t, f.send(identity.Token, http.MethodGet, web, ""), http.StatusUnauthorized, "TokenReviews")
	assert.Equal(t, http.StatusOK, f.admin(http.MethodGet, web, "").status)
}

func TestEveryWriteLeavesAnAuditLineAndNoSecret(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	f.hold(web+"/holds/a", `{"nodeCount": 3, "ttl": "1h"}`)
	f.send(tokenOf("viewer"), http.MethodDelete, web, "")
	f.send("a-mistyped-secret", http.MethodPost, web+"/suspend", "")
	f.admin(http.MethodPatch, web, `{"nodeCount": 1}`)
	f.admin(http.MethodGet, web, "")

	log := f.log.String()
	assert.Equal(t, 4, strings.Count(log, "msg=audit"))
	assert.Regexp(t, `caller=requester action=putHold pool=web status=201 from=127.0.0.1:\d+ hold=a nodeCount=3`, log)
	assert.Contains(t, log, `caller=viewer action=terminate pool=web status=403`)
	assert.Contains(t, log, `caller="" action=suspend pool=web status=401`)
	assert.Regexp(t, `caller=admin action=ensure pool=web status=200 \S+ fields=nodeCount`, log)
	assert.NotContains(t, log, "secret")
}
