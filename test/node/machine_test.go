//go:build node && linux

package node

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/image"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/dev/tools"
)

// The files in testdata name these too.
const (
	nodeDir    = "/run/node"
	registry   = "127.0.0.1:5000"
	pauseImage = registry + "/pause:1"
)

// A machine is a cluster of one real node, with a registry.
type machine struct {
	*testcluster.Cluster
	node     *corev1.Node
	registry *testcluster.Process
}

func startMachine(t *testing.T) *machine {
	t.Helper()
	require.NoError(t, os.CopyFS(nodeDir, os.DirFS("testdata")))
	toolsDir, err := tools.Dir()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(filepath.Join(toolsDir, "bin"), filepath.Join(nodeDir, "tools")))
	m := &machine{Cluster: testcluster.New(t, testcluster.Options{Address: nodeAddress})}

	m.registry = start(t, "docker-registry", "serve", "registry.yaml")
	require.NoError(t, m.registry.WaitForURL(t.Context(), "http://"+registry+"/v2/"))
	pushScratch(t, pauseImage, "65535")
	require.NoError(t, start(t, "containerd", "--config=containerd.toml").WaitUntil(t.Context(), func(context.Context) error {
		socket, err := net.Dial("unix", "/run/containerd/containerd.sock")
		if err != nil {
			return err
		}
		return socket.Close()
	}))
	kubelet := start(t, "kubelet", "--config=kubelet.yaml", "--kubeconfig="+m.Kubeconfig, "--node-ip="+nodeAddress)
	require.NoError(t, kubelet.WaitUntil(t.Context(), m.nodeReady))
	t.Cleanup(func() {
		if t.Failed() {
			logContainers(t)
		}
	})
	return m
}

func start(t *testing.T, program string, args ...string) *testcluster.Process {
	t.Helper()
	process, err := testcluster.StartProgram(nodeDir, program, args...)
	require.NoError(t, err)
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("%s printed:\n%s", program, process.Tail(15))
		}
	})
	return process
}

func (m *machine) nodeReady(ctx context.Context) (err error) {
	if m.node, err = m.Client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{}); err != nil {
		return err
	}
	for _, condition := range m.node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return errors.New("the node is not Ready")
}

func logContainers(t *testing.T) {
	files, _ := filepath.Glob("/var/log/pods/*/*/*.log") // the pattern is well formed
	for _, file := range files {
		if text, err := os.ReadFile(file); err == nil && len(text) > 0 {
			t.Logf("%s:\n%s", file, text)
		}
	}
}

func push(t *testing.T, reference string, content v1.Image) {
	t.Helper()
	tag, err := name.NewTag(reference)
	require.NoError(t, err)
	_, err = image.Push(t.Context(), tag, content)
	require.NoError(t, err)
}

// pushScratch pushes an image that no other call makes. It holds one program, which sleeps, and has no shell or users.
func pushScratch(t *testing.T, reference, user string) {
	t.Helper()
	pushProgram(t, reference, user, "forewarm-idle")
}

func pushProgram(t *testing.T, reference, user, program string) {
	t.Helper()
	binary, err := os.ReadFile(filepath.Join(os.Getenv(builtVariable), program))
	require.NoError(t, err)
	content, err := image.Pack(fstest.MapFS{
		"app":       {Data: binary, Mode: 0o755},
		"pushed-as": {Data: []byte(t.Name() + reference)},
	}, runtime.GOARCH, v1.Config{User: user, Entrypoint: []string{"/app"}})
	require.NoError(t, err)
	push(t, reference, content)
}

// pulls counts the node's requests for a repository, in the registry's access log.
func (m *machine) pulls(repository string) int {
	count := 0
	for line := range strings.Lines(m.registry.Logs()) {
		if strings.Contains(line, " /v2/"+repository+"/") && strings.Contains(line, "containerd/") {
			count++
		}
	}
	return count
}

// privateRegistry serves the registry's images at another address, to those who know the password.
func privateRegistry(t *testing.T, password string) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
