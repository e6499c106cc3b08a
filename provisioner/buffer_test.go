package provisioner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

const ownCRD = "testdata/capacitybuffers.yaml"

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// installCRD returns a function that removes it again.
func (f *fixture) installCRD(text string) func() {
	crds := dynamic.NewForConfigOrDie(f.cluster.Config).Resource(
		schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	crd := &unstructured.Unstructured{}
	require.NoError(f.t, yaml.Unmarshal([]byte(text), crd))
	_, err := crds.Create(f.t.Context(), crd, metav1.CreateOptions{})
	require.NoError(f.t, err)
	return func() {
		require.NoError(f.t, crds.Delete(f.t.Context(), crd.GetName(), metav1.DeleteOptions{}))
		f.eventually(func(c *assert.CollectT) {
			_, err := crds.Get(f.t.Context(), crd.GetName(), metav1.GetOptions{})
			assert.True(c, apierrors.IsNotFound(err))
		})
	}
}

func (f *fixture) untilBuffer() dynamic.ResourceInterface {
	status := f.until(func(c *assert.CollectT, s Status) { assert.NotNil(c, s.Buffer) })
	resource := schema.FromAPIVersionAndKind(status.Buffer.APIVersion, "").GroupVersion().WithResource("capacitybuffers")
	return dynamic.NewForConfigOrDie(f.cluster.Config).Resource(resource).Namespace(f.namespace)
}

// The subtests take turns, since a cluster has one CRD. FOREWARM_TEST_CRDS names a folder with the autoscalers' own.
func TestBuffers(t *testing.T) {
	t.Parallel()
	crds := []string{ownCRD}
	if folder := os.Getenv("FOREWARM_TEST_CRDS"); folder != "" {
		upstream, err := filepath.Glob(filepath.Join(folder, "capacitybuffers.*.yaml"))
		require.NoError(t, err)
		require.NotEmpty(t, upstream, "FOREWARM_TEST_CRDS has no capacitybuffers.*.yaml")
		crds = append(crds, upstream...)
	}
	run := func(name string, test func(*testing.T, *fixture)) {
		t.Run(name, func(t *testing.T) {
			f := fixtureOn(t, kube)
			f.start(f.namespace)
			f.target.Spec.Backend = BackendCapacityBuffer
			test(t, f)
		})
	}
	for _, path := range crds {
		run(filepath.Base(path), func(t *testing.T, f *fixture) { testBufferLife(t, f, readFile(t, path)) })
	}
	run("warm is estimated from free room", testBufferEstimate)
	run("a cluster-scoped CRD is refused", func(t *testing.T, f *fixture) {
		defer f.installCRD(strings.Replace(readFile(t, ownCRD), "Namespaced", "Cluster", 1))()
		f.untilCondition(condition.BackendUnavailable.Type, "Unusable", "cluster-scoped")
	})
}

func testBufferLife(t *testing.T, f *fixture, crd string) {
	f.target.Spec.Backend = BackendDeployment
	f.apply()
	f.target.Spec.Backend = BackendCapacityBuffer
	f.untilCondition(condition.BackendUnavailable.Type, "NotInstalled", "not installed")
	f.deployment(t) // it stays until its successor exists
	f.transport.take()

	uninstall := f.installCRD(crd)
	buffers := f.untilBuffer()
	assert.Equal(t, []string{"POST podtemplates", "POST capacitybuffers", "DELETE deployments/c3pp-web"}, f.transport.take())
	assert.Equal(t, []metav1.Condition{}, f.status().Buffer.Conditions, "an empty list in JSON, not null")
	assertSpec := func(field string, want any) {
		f.until(func(c *assert.CollectT, _ Status) {
			buffer, err := buffers.Get(t.Context(), "c3pp-web", metav1.GetOptions{})
			require.NoError(c, err)
			got, _, _ := unstructured.NestedFieldNoCopy(buffer.Object, "spec", field)
			assert.Equal(c, want, got)
		})
	}
	patch := func(body string, subresources ...string) {
		_, err := buffers.Patch(t.Context(), "c3pp-web", types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresources...)
		require.NoError(t, err)
	}
	f.start(f.namespace)
	f.assertQuiet()

	f.target.Count = 0
	assertSpec("replicas", int64(0))
	assert.Equal(t, []string{"PATCH capacitybuffers/c3pp-web"}, f.transport.accepted())
	assert.Equal(t, []string{"Normal Scaled Scaled from 1 to 0"}, f.takeEvents())
	f.target.Count, f.target.Spec.ProvisioningStrategy = 3, "example.org/standby"
	assertSpec("provisioningStrategy", "example.org/standby")
	patch(`{"spec":{"limits":{"cpu":"1"}}}`)
	assertSpec("limits", nil)

	f.skew = time.Minute
	f.untilCondition(condition.BackendUnavailable.Type, "NoController", "nothing acts")
	patch(`{"status":{"replicas":2,"conditions":[{"type":"ReadyForProvisioning","status":"False","reason":"error",`+
		`"message":"no template","lastTransitionTime":"2027-03-01T12:00:00Z"}]}}`, "status")
	report := f.untilCondition(condition.BackendUnavailable.Type, "Rejected", "no template").Buffer
	assert.Equal(t, new(2), report.Replicas)
	assert.Len(t, report.Conditions, 1)

	f.start(f.namespace) // never told of a buffer, it must still find it
	f.target.Spec.Backend = BackendDeployment
	f.apply()
	assert.Equal(t, []string{"POST deployments", "DELETE capacitybuffers/c3pp-web", "DELETE podtemplates/c3pp-web"}, f.transport.take())

	uninstall()
	f.target.Spec.Backend = BackendCapacityBuffer
	f.untilCondition(condition.BackendUnavailable.Type, "NotInstalled", "not installed")
}

func testBufferEstimate(t *testing.T, f *fixture) {
	defer f.installCRD(readFile(t, ownCRD))()
	f.start(f.namespace)
	f.untilBuffer() // no node is timed until the CRD is served
	own := f.target.Spec.NodeSelector
	kube.Node(t, testcluster.Node{})
	kube.Node(t, testcluster.Node{Labels: own, Taints: []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}})
	first := f.addNode("a")
	f.target.Count = 6
	untilWarm := func(warm int) Status {
		return f.until(func(c *assert.CollectT, s Status) {
			assert.True(c, s.Known)
			assert.Equal(c, warm, s.Warm)
		})
	}
	assert.True(t, untilWarm(4).WarmIsEstimate)
	f.runWorkload(kube.Namespace(t), nil)
	untilWarm(3)

	kube.SetImage(f.image("model"), testcluster.Image{Hang: true})
	f.target.Spec.Cache.Images = []string{f.image("model")}
	untilWarm(0)
	kube.SetImage(f.image("model"), testcluster.Image{PullTime: time.Second})
	assert.Nil(t, untilWarm(3).TimeToWarm)

	lacking := time.Now() // a node's timestamp has whole seconds
	f.eventually(func(c *assert.CollectT) { assert.Greater(c, time.Now().Unix(), lacking.Unix()) })
	f.addNode("b")
	status := untilWarm(6)
	assert.Equal(t, map[string]ZoneStatus{"a": {Desired: 3, Warm: 3}, "b": {Desired: 3, Warm: 3}}, status.Zones)
	require.NotNil(t, status.TimeToWarm)
	assert.Equal(t, 1, status.TimeToWarm.Samples)

	require.NoError(t, kube.SetNodeReady(t.Context(), first, false))
	untilWarm(4)
	f.target.Spec.OnePerNode = true
	untilWarm(1)
}

func TestOnlyAPoolWithABufferHasTheCRDLookedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		r := NewReconciler(Options{Client: client, Dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())})
		go r.followBuffers(t.Context(), r.scopeOf(""))
		synctest.Wait()
		for _, backend := range []Backend{BackendNodePool, BackendCapacityBuffer} {
			r.track(Spec{Name: "web", Backend: backend})
			client.ClearActions()
			time.Sleep(time.Minute)
			assert.Equal(t, backend == BackendCapacityBuffer, len(client.Actions()) > 0, backend)
		}
	})
}
