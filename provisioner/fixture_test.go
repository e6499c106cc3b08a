package provisioner

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

var kube *testcluster.Cluster

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func TestMain(m *testing.M) {
	testcluster.Main(m, &kube, testcluster.Options{
		APIServerArgs: []string{"--enable-admission-plugins=ExtendedResourceToleration", "--feature-gates=ImageVolume=true"},
	})
}

// A fixture is one pool, "web", with a namespace, an instance and nodes of its own.
type fixture struct {
	t         testing.TB
	cluster   *testcluster.Cluster
	namespace string
	owner     Owner
	target    Target
	// skew is added to the clock.
	skew time.Duration

	*Reconciler
	transport *transport
	events    *record.FakeRecorder
	wakes     atomic.Int64
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := fixtureOn(t, kube)
	f.start(f.namespace)
	return f
}

func fixtureOn(t testing.TB, c *testcluster.Cluster) *fixture {
	namespace := c.Namespace(t)
	f := &fixture{t: t, cluster: c, namespace: namespace, owner: Owner{Instance: namespace}}
	f.target = Target{Count: 1, Spec: Spec{
		Name: "web", Namespace: namespace, NodeSelector: map[string]string{"test": namespace},
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")},
		Cache:    ImageCache{IdleImage: "forewarm:test"},
	}}
	return f
}

// bareCluster is an API server of the test's own.
func bareCluster(t *testing.T) *testcluster.Cluster {
	return testcluster.New(t, testcluster.Options{NoControllers: true, NoScheduler: true})
}

// start replaces the reconciler, as a restart would. The earlier one lives on as a follower.
func (f *fixture) start(namespaces ...string) {
	f.startAs(f.cluster.Config, namespaces...)
	f.eventually(func(c *assert.CollectT) { assert.True(c, f.Synced()) })
}

func (f *fixture) startAs(identity *rest.Config, namespaces ...string) {
	f.transport, f.events = &transport{}, record.NewFakeRecorder(100)
	config := rest.CopyConfig(identity)
	config.QPS = -1
	config.Wrap(f.transport.wrap)
	f.Reconciler = NewReconciler(Options{
		Client: kubernetes.NewForConfigOrDie(config), Dynamic: dynamic.NewForConfigOrDie(config),
		Owner: f.owner, Namespaces: namespaces, Recorder: f.events, Changed: func(string) { f.wakes.Add(1) },
	})
	f.rediscoverEvery = 300 * time.Millisecond
	f.shortWait, f.longWait, f.costStall = testcluster.Timeout, testcluster.Timeout, testcluster.Timeout // a busy machine is no hanging webhook
	f.Start(f.t.Context())
}

func (f *fixture) now() time.Time { return time.Now().Add(f.skew) }

func (f *fixture) apply() {
	f.t.Helper()
	require.NoError(f.t, f.Apply(f.t.Context(), f.target, f.now()))
}

func (f *fixture) status() Status { return f.Status(f.target.Spec, f.target.Count, f.now()) }

func (f *fixture) eventually(check func(*assert.CollectT)) {
	f.t.Helper()
	testcluster.Eventually(f.t, check)
}

// until runs the pool until check holds. Like the daemon it makes a pass only when told to, so a missed change fails the test.
func (f *fixture) until(check func(*assert.CollectT, Status)) Status {
	f.t.Helper()
	var status Status
	var err error
	handled := int64(-1)
	f.eventually(func(c *assert.CollectT) {
		due := !status.RecheckAt.IsZero() && !f.now().Before(status.RecheckAt)
		if wakes := f.wakes.Load(); wakes != handled || due || err != nil {
			handled = wakes
			err = f.Apply(f.t.Context(), f.target, f.now())
			status = f.status()
		}
		require.NoError(c, err)
		check(c, status)
	})
	return status
}

// warm runs the pool until it is as it should be, with so many cache pods.
func (f *fixture) warm(cachePods int) Status {
	f.t.Helper()
	return f.until(func(c *assert.CollectT, s Status) {
		assert.Equal(c, s.DesiredPods, s.Warm)
		assert.Equal(c, PodStates{Running: s.DesiredPods}, s.PodStates)
		assert.Equal(c, CacheStatus{TotalPods: cachePods, ReadyPods: cachePods, Errors: []string{}, Failures: []CacheFailure{}}, s.DaemonSet)
		assert.Empty(c, s.Conditions)
	})
}

// settleAtZero leaves a Deployment that its controller is done with, and that the reconciler has seen as it is.
func (f *fixture) settleAtZero() {
	f.target.Count = 0
	f.until(func(c *assert.CollectT, _ Status) {
		live := f.deployment(c)
		require.True(c, slices.ContainsFunc(live.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Reason == "NewReplicaSetAvailable" }))
		require.Equal(c, live.Generation, live.Status.ObservedGeneration)
		assert.Equal(c, live.ResourceVersion, f.owned("web")[0].ResourceVersion)
	})
	f.transport.take()
}

func (f *fixture) untilCondition(conditionType, reason, message string) Status {
	f.t.Helper()
	return f.until(func(c *assert.CollectT, s Status) { assertCondition(c, s, conditionType, reason, message) })
}

func assertCondition(t require.TestingT, s Status, conditionType, reason, message string) {
	condition := meta.FindStatusCondition(s.Conditions, conditionType)
	require.NotNil(t, condition, "conditions: %v", s.Conditions)
	assert.Equal(t, metav1.ConditionTrue, condition.Status)
	assert.Equal(t, reason, condition.Reason)
	assert.Contains(t, condition.Message, message)
}

// assertQuiet checks that another pass writes nothing.
func (f *fixture) assertQuiet() {
	f.t.Helper()
	f.transport.take()
	f.apply()
	assert.Empty(f.t, f.transport.take())
}

func (f *fixture) takeEvents() []string {
	var events []string
	for len(f.events.Events) > 0 {
		events = append(events, <-f.events.Events)
	}
	return events
}

func (f *fixture) addNode(zone string) string {
	return f.cluster.Node(f.t, testcluster.Node{Zone: zone, Labels: map[string]string{"test": f.namespace}})
}

// image names an image that no other test uses.
func (f *fixture) image(name string) string {
	return "registry.test/" + f.namespace + "/" + name + ":1"
}

func (f *fixture) deployment(t require.TestingT) *appsv1.Deployment {
	deployment, err := f.cluster.Client.AppsV1().Deployments(f.target.Spec.Namespace).Get(f.t.Context(), "c3pp-web", metav1.GetOptions{})
	require.NoError(t, err)
	return deployment
}

func (f *fixture) editDeployment(patch string) {
	_, err := f.cluster.Client.AppsV1().Deployments(f.namespace).Patch(f.t.Context(), "c3pp-web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(f.t, err)
}

func (f *fixture) pods(t require.TestingT, role string) []corev1.Pod {
	pods, err := f.cluster.Client.CoreV1().Pods(f.namespace).List(f.t.Context(), metav1.ListOptions{LabelSelector: LabelRole + "=" + role})
	require.NoError(t, err)
	return pods.Items
}

func (f *fixture) podUIDs(t require.TestingT, role string) []types.UID {
	var uids []types.UID
	for _, p := range f.pods(t, role) {
		uids = append(uids, p.UID)
	}
	return uids
}

// placeholdersByNode leaves out those that are being deleted.
func (f *fixture) placeholdersByNode(t require.TestingT) map[string]int {
	byNode := map[string]int{}
	for _, p := range f.pods(t, RolePlaceholder) {
		if p.DeletionTimestamp == nil {
			byNode[p.Spec.NodeName]++
		}
	}
	return byNode
}

// runWorkload starts a pod of one CPU on the fixture's nodes.
func (f *fixture) runWorkload(namespace string, affinity *corev1.Affinity) *corev1.Pod {
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	workload, err := f.cluster.Client.CoreV1().Pods(namespace).Create(f.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "workload-"},
		Spec: corev1.PodSpec{
			NodeSelector: f.target.Spec.NodeSelector, Affinity: affinity,
			Containers: []corev1.Container{{Name: "main", Image: "workload", Resources: corev1.ResourceRequirements{Requests: size}}},
		},
	}, metav1.CreateOptions{})
	require.NoError(f.t, err)
	return workload
}

func (f *fixture) reread(t require.TestingT, p *corev1.Pod) *corev1.Pod {
	p, err := f.cluster.Client.CoreV1().Pods(p.Namespace).Get(f.t.Context(), p.Name, metav1.GetOptions{})
	require.NoError(t, err)
	return p
}

// A transport records a reconciler's writes, and can hold back its watches.
type transport struct {
	mu     sync.Mutex
	writes []string
	// Watches deliver nothing while held is locked.
	held sync.RWMutex
	// intercept, if set, sees each request first, and may delay or fail it.
	intercept atomic.Pointer[func(*http.Request) error]
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func (w *transport) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if intercept := w.intercept.Load(); intercept != nil {
			if err := (*intercept)(request); err != nil {
				return nil, err
			}
		}
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if request.URL.Query().Has("watch") {
			response.Body = heldBody{response.Body, &w.held}
		}
		// The priority classes are shared, so whichever test runs first makes them.
		if _, path, namespaced := strings.Cut(request.URL.Path, "/namespaces/"); namespaced && request.Method != http.MethodGet {
			_, path, _ = strings.Cut(path, "/")
			if response.StatusCode == http.StatusConflict {
				path += " (conflict)"
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			w.writes = append(w.writes, request.Method+" "+path)
		}
		return response, nil
	})
}

func (w *transport) take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	writes := w.writes
	w.writes = nil
	return writes
}

// accepted is take without the writes that lost a race with a controller.
func (w *transport) accepted() []string {
	return slices.DeleteFunc(w.take(), func(write string) bool { return strings.HasSuffix(write, "(conflict)") })
}

type heldBody struct {
	io.ReadCloser
	held *sync.RWMutex
}

func (b heldBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.held.RLock()
	defer b.held.RUnlock()
	return n, err
}

// create makes a cluster-scoped object for the length of a test.
func create[T manifest](t testing.TB, client interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}, object T,
) T {
	created, err := client.Create(t.Context(), object, metav1.CreateOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Delete(context.Background(), created.GetName(), metav1.DeleteOptions{}) })
	return created
}
