package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOfflineCommandsApplyTheLimitsOfAPoolThatFollowsAWorkload(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/apis/apps/v1/namespaces/shop/deployments/web", r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop", "name": "web"},
			"spec": {"template": {"spec": {"containers": [{"resources": {"requests": {"cpu": "4"}}}]}}}}`)
	}))
	defer server.Close()
	kubeconfig := writeFile(t, "kubeconfig", fmt.Sprintf(
		"{current-context: c, clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c, namespace: shop}}]}", server.URL))
	path := writeFile(t, "forewarm.yaml", "pools: [{name: web, workload: {kind: Deployment, name: web}, nodeCount: 6, limits: {cpu: 8}}]")

	for count, call := range map[string][]string{
		`"count": %d`: {"plan", "--config", path, "-o", "json"},
		",50,50,%d\n": {"backtest", "--config", path, "--csv", writeFile(t, "demand.csv", backtestRamp), "-o", "policy-csv"},
	} {
		got := forewarm(t, append(call, "--kubeconfig", kubeconfig)...)
		require.Empty(t, got.stderr)
		assert.Contains(t, got.stdout, fmt.Sprintf(count, 2))

		got = forewarm(t, call...)
		assert.Contains(t, got.stderr, "warning: pool web: its limits depend on the size of Deployment web")
		assert.Contains(t, got.stdout, fmt.Sprintf(count, 6))
	}
}
