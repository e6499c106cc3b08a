package provisioner

import (
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAfterAnOutageALostRaceIsAnErrorUntilTheWatchIsBack(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, bareCluster(t))
	f.start(f.namespace)
	f.untilReplicas(1)

	var attempts atomic.Int64
	f.transport.intercept.Store(new(func(request *http.Request) error {
		if request.Method != http.MethodGet || !strings.HasSuffix(request.URL.Path, "/deployments") {
			return nil
		}
		attempts.Add(1)
		return syscall.ECONNREFUSED
	}))
	f.cluster.StopAPIServer()
	require.NoError(t, f.cluster.StartAPIServer(t.Context()))
	f.editDeployment(`{"metadata":{"annotations":{"touched":"yes"}}}`)
	// With client-go's back-off, ten attempts take over two minutes.
	f.eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, attempts.Load(), int64(10)) })

	f.target.Count = 8
	for _, err := range []error{f.Apply(t.Context(), f.target, f.now()), f.Scale(t.Context(), "web", 8, "")} {
		require.ErrorContains(t, err, "scale Deployment "+f.namespace+"/c3pp-web")
		require.ErrorContains(t, err, "watch Deployments")
	}
	f.transport.intercept.Store(nil)
	f.untilReplicas(8)
}
