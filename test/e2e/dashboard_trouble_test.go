package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/provisioner"
)

// A clusterProxy lets one daemon lose the API server that other tests share.
type clusterProxy struct {
	kubeconfig string
	server     *httptest.Server
	down       atomic.Bool
}

func newClusterProxy(t *testing.T) *clusterProxy {
	t.Helper()
	target, err := url.Parse(cluster.Config.Host)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.Transport, err = rest.TransportFor(cluster.Config)
	require.NoError(t, err)
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }

	p := &clusterProxy{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.down.Load() {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(p.server.Close)
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: p.server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, p.kubeconfig))
	return p
}

func explainAPoolInTrouble(b *browser) {
	want := condition.ShortUnschedulable.Explain("stuck")
	b.sees("[data-pool=stuck]", "Short", want.Cause)
	b.press("[data-pool=stuck] a")
	b.sees("#conditions", "Short. "+want.Cause+" What to do: "+strings.ReplaceAll(want.Fix, "`", ""))
	b.sees("#conditions .fix + .raw", "0 of 1 placeholders are warm")
	b.press(".back")
}

func (d *dashboardScene) loseTheCluster(b *browser) {
	b.sees("[data-pool=web]", "Ready")
	d.proxy.down.Store(true)
	d.proxy.server.CloseClientConnections()
	b.sees("[role=alert]", "The cluster cannot be reached")
	// Both are read in one step, since the pool has a condition of its own a little later.
	b.expect(`document.querySelector('[role=alert]').innerText.includes('cannot be reached') && document.querySelectorAll('.pools .good').length`, "0")
	b.sees("[data-pool=web]", "? of 2")
	b.press("[data-pool=web] a")
	b.sees("#totals", "? of 2")
	b.counts(".heading .good", 0)

	d.proxy.down.Store(false)
	b.press(".back")
	b.sees("[data-pool=web]", "Ready")
}

func (d *dashboardScene) loseTheDaemon(b *browser) {
	d.daemon.Kill()
	b.sees("[role=alert]", "Lost the daemon.", "your time")
	b.sees("h1", "unknown")
	d.start(strings.TrimPrefix(d.daemon.URL, "http://"))
	b.expect("document.getElementById('connection').innerText", "Live")
	b.sees("h1", "need attention")
}

func (d *dashboardScene) dateAShortageByItsPod(b *browser) {
	pods, err := cluster.Client.CoreV1().Pods(d.Namespace).List(b.t.Context(), metav1.ListOptions{LabelSelector: provisioner.LabelPool + "=stuck"})
	require.NoError(b.t, err)
	require.Len(b.t, pods.Items, 1)
	var status api.Status
	testcluster.Eventually(b.t, func(c *assert.CollectT) {
		status = d.daemon.Status(c, "stuck")
		assert.NotEmpty(c, status.Conditions)
	})
	short := condition.Short.In(status.Conditions)
	require.NotNil(b.t, short)
	assert.WithinDuration(b.t, pods.Items[0].CreationTimestamp.Time, short.LastTransitionTime.Time, 0)
	assert.Equal(b.t, condition.Error, status.Advice[0].Severity)
	b.sees("[data-pool=stuck] .state", "Short")
}
