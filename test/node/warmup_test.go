//go:build node && linux

package node

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

const (
	fetchImage = registry + "/fetch:1"
	modelsDir  = "/var/lib/models"
)

// serve answers pods, at the node's address in the test's private network, for the length of a step.
func serve(t *testing.T, handler http.HandlerFunc) string {
	listener, err := net.Listen("tcp", nodeAddress+":0")
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	return server.URL
}

// fetchStep is a pool's field for one step, which fetches an address to the node's disk.
func fetchStep(address, timeout string) string {
	return fmt.Sprintf(`warmup: {volumes: [{name: models, hostPath: {path: %s, type: DirectoryOrCreate}}], steps: [{name: weights, image: %q,
         command: [/app, %q, /models/llama], volumeMounts: [{name: models, mountPath: /models}], timeout: %s}]}`, modelsDir, fetchImage, address, timeout)
}

func (r *release) stepFetchesWeights(t *testing.T) {
	for _, namespace := range []string{daemonNamespace, workloadNamespace} {
		_, err := r.Client.CoreV1().Namespaces().Patch(t.Context(), namespace, types.MergePatchType,
			[]byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}}}`), metav1.PatchOptions{})
		require.NoError(t, err)
	}
	pushProgram(t, fetchImage, "", "fetch")
	var requests atomic.Int32
	answer := make(chan struct{})
	address := serve(t, func(w http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		select {
		case <-answer:
			fmt.Fprint(w, "the weights")
		case <-request.Context().Done():
		}
	})

	r.configure(t, fetchStep(address, "10m"), rootImage)

	r.awaitCache(t, "0false0", rootImage) // the pull has not waited for the step
	testcluster.Eventually(t, func(c *assert.CollectT) {
		status := r.status(t, c)
		require.Len(c, status.DaemonSet.Steps, 1)
		assert.Equal(c, "Running", status.DaemonSet.Steps[0].State)
		assert.Zero(c, status.Warm)
		assert.EqualValues(c, 1, requests.Load())
	})
	r.createWorkload(t, "reader", fetchImage, func(pod *corev1.PodSpec) {
		pod.RestartPolicy = corev1.RestartPolicyNever
		pod.Volumes = []corev1.Volume{{Name: "models", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: modelsDir}}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "models", MountPath: "/models", ReadOnly: true}}
		pod.Containers[0].Args = []string{"/models/llama", corev1.TerminationMessagePathDefault}
	})
	r.awaitHeldBack(t, "reader")

	close(answer)

	testcluster.Eventually(t, func(c *assert.CollectT) {
		reader := r.pods(t, c, workloadNamespace, "app=reader")[0].Status
		require.Equal(c, corev1.PodSucceeded, reader.Phase)
		assert.Equal(c, "the weights", reader.ContainerStatuses[0].State.Terminated.Message)
		assert.Equal(c, 1, r.status(t, c).Warm)
	})
	assert.EqualValues(t, 1, requests.Load())
}

func (r *release) failingStep(t *testing.T) {
	var missing atomic.Bool
	address := serve(t, func(w http.ResponseWriter, request *http.Request) {
		if missing.Load() {
			http.NotFound(w, request)
		} else {
			<-request.Context().Done()
		}
	})
	awaitError := func(cause string) {
		testcluster.Eventually(t, func(c *assert.CollectT) {
			assert.Equal(c, []string{"node " + nodeName + ": step weights: " + cause}, r.status(t, c).DaemonSet.Errors)
		})
	}

	r.configure(t, fetchStep(address, "2s"), rootImage)

	awaitError("exit code 124: timed out after 2s")
	missing.Store(true)
	r.createWorkload(t, "third", rootImage)
	r.awaitHeldBack(t, "third")
	awaitError("exit code 1: the server said 404 Not Found")

	r.configure(t, "circuitBreakerEnabled: true, "+fetchStep(address, "2s"), rootImage)

	r.awaitWorkload(t, "third")
	assert.Zero(t, r.status(t, t).Warm)
}
