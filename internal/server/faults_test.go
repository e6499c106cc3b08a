package server

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// withSlowWatches is a client whose watches of ConfigMaps never deliver anything after the first listing.
func withSlowWatches(t *testing.T) kubernetes.Interface {
	config := rest.CopyConfig(cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			query := request.URL.Query()
			switch {
			case !strings.HasSuffix(request.URL.Path, "/configmaps") || !query.Has("watch"):
				return next.RoundTrip(request)
			case query.Has("sendInitialEvents"): // the informer then lists instead
				return &http.Response{StatusCode: http.StatusBadRequest, Body: http.NoBody}, nil
			}
			silence, end := io.Pipe()
			context.AfterFunc(request.Context(), func() { end.Close() })
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: silence}, nil
		})
	})
	client, err := kubernetes.NewForConfig(config)
	require.NoError(t, err)
	return client
}

// waitUntilTerminating waits for admission, which reads namespaces from a cache.
func waitUntilTerminating(t *testing.T, namespace string) {
	testcluster.Eventually(t, func(c *assert.CollectT) {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		_, err := cluster.Client.CoreV1().ConfigMaps(namespace).Create(t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		assert.ErrorContains(c, err, "being terminated")
	})
}
