package testcluster

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// NewVictoriaMetrics runs the real single-node server until the test ends, with these series in it. It returns its URL.
func NewVictoriaMetrics(t testing.TB, series ...Series) string {
	t.Helper()
	address, err := FreeAddress()
	require.NoError(t, err)
	dir, url := t.TempDir(), "http://"+address
	process, err := StartProgram(dir, "victoria-metrics", "-httpListenAddr="+address, "-storageDataPath="+dir, "-memory.allowedBytes=128MiB")
	require.NoError(t, err)
	t.Cleanup(process.Kill)
	require.NoError(t, process.WaitForURL(t.Context(), url+"/health"))

	require.NoError(t, (&Prometheus{URL: url}).Load(t.Context(), series...))
	flush, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/internal/force_flush", nil)
	require.NoError(t, err)
	require.NoError(t, send(flush))
	return url
}
