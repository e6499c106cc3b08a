package doctor

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/provisioner"
)

// Doctor looks at the whole cluster, so these tests run one at a time and remove what they add.
var control *testcluster.Cluster

func TestMain(m *testing.M) {
	testcluster.Main(m, &control, testcluster.Options{NoScheduler: true, APIServerArgs: []string{"--enable-admission-plugins=ExtendedResourceToleration"}})
}

// ward is a namespace to examine pools in. $NS stands for its name in every text.
type ward struct {
	t         *testing.T
	namespace string
	options   Options
}

func newWard(t *testing.T, nodes ...testcluster.Node) *ward {
	w := &ward{t: t, namespace: control.Namespace(t)}
	w.options = Options{Instance: "forewarm", Namespace: w.namespace}
	w.callAs(control.Config)
	if len(nodes) == 0 {
		nodes = []testcluster.Node{{}}
	}
	for _, node := range nodes {
		control.Node(t, node)
	}
	return w
}

func (w *ward) callAs(settings *rest.Config) {
	settings = rest.CopyConfig(settings)
	settings.QPS = -1
	w.options.Client, w.options.Dynamic = kubernetes.NewForConfigOrDie(settings), dynamic.NewForConfigOrDie(settings)
}

func (w *ward) expand(text string) string { return strings.ReplaceAll(text, "$NS", w.namespace) }

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "DaemonSet": "apps/v1", "PriorityClass": "scheduling.k8s.io/v1", "HorizontalPodAutoscaler": "autoscaling/v2",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1", "NodePool": karpenterGroup + "/v1",
}

// add creates an object from the fields of a YAML flow mapping.
func (w *ward) add(kind, name, fields string) {
	w.t.Helper()
	var object unstructured.Unstructured
	require.NoError(w.t, yaml.Unmarshal([]byte(w.expand("{"+fields+"}")), &object.Object))
	object.SetAPIVersion("v1")
	if version := apiVersions[kind]; version != "" {
		object.SetAPIVersion(version)
	}
	object.SetKind(kind)
	object.SetName(name)
	if kind != "PriorityClass" && kind != "CustomResourceDefinition" {
		object.SetNamespace(w.namespace)
	}
	w.create(&object)
}

func (w *ward) create(object *unstructured.Unstructured) {
	w.t.Helper()
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	objects := dynamic.NewForConfigOrDie(control.Config).Resource(resource).Namespace(object.GetNamespace())
	// Admission learns of a new class a moment after it is stored.
	testcluster.Eventually(w.t, func(c *assert.CollectT) {
		_, err := objects.Create(w.t.Context(), object, metav1.CreateOptions{FieldManager: ownManager})
		assert.NoError(c, err)
	})
	w.t.Cleanup(func() {
		assert.NoError(w.t, objects.Delete(context.Background(), object.GetName(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	})
}

// addWorkload adds a Deployment of no replicas, or a DaemonSet, with these fields in its pods' spec.
func (w *ward) addWorkload(kind, name, pod string) {
	w.t.Helper()
	replicas := ""
	if kind == "Deployment" {
		replicas = "replicas: 0, "
	}
	w.add(kind, name, "spec: {"+replicas+"selector: {matchLabels: {app: "+name+"}}, template: {metadata: {labels: {app: "+name+"}}, spec: {"+pod+"}}}")
}

func requesting(resources string) string {
	return "containers: [{name: main, image: shop, resources: {requests: {" + resources + "}}}]"
}

// addCRD waits until the group is served, and afterwards until it is gone.
func (w *ward) addCRD(plural, kind, group, version string) {
	w.t.Helper()
	served := func(want bool) {
		testcluster.Eventually(w.t, func(c *assert.CollectT) {
			found, err := readCluster(context.Background(), w.options)
			require.NoError(c, err)
			assert.Equal(c, want, len(found.versionsOf(group)) > 0)
		})
	}
	w.t.Cleanup(func() { served(false) })
	w.add("CustomResourceDefinition", plural+"."+group, `metadata: {annotations: {api-approved.kubernetes.io: unapproved}},
		spec: {group: `+group+`, scope: Namespaced, names: {plural: `+plural+`, kind: `+kind+`}, versions: [{name: `+version+`, served: true, storage: true,
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`)
	served(true)
}

// configure takes the top of a file, and the fields of its one pool, p.
func (w *ward) configure(top, fields string) *ward {
	w.t.Helper()
	if !strings.Contains(fields, "hardwareProfile") && !strings.Contains(fields, "workload") {
		fields = "hardwareProfile: {cpu: 1, memory: 1Gi}, " + fields
	}
	file, err := config.Parse(w.t.TempDir()+string(os.PathSeparator)+"f.yaml", []byte(w.expand(top+"\npools: [{name: p, "+fields+"}]")))
	require.NoError(w.t, err)
	pool, problems := file.Resolve("p", nil)
	require.Empty(w.t, problems)
	if pool.Spec.Cache.IdleImage = "forewarm"; pool.Spec.Namespace == "" {
		pool.Spec.Namespace = w.namespace
	}
	w.options.Pools, w.options.Calendars = []config.Pool{pool}, file.Calendars
	return w
}

func (w *ward) pool(fields string) *ward {
	w.t.Helper()
	return w.configure("", fields)
}

// deploy creates the pool's Deployment as the daemon would.
func (w *ward) deploy(count int) {
	w.t.Helper()
	objects := provisioner.Render(provisioner.Owner{Home: w.options.Namespace}, w.options.Pools[0].Spec, count)
	for _, object := range objects.List() {
		text, err := yaml.Marshal(object)
		require.NoError(w.t, err)
		var generic unstructured.Unstructured
		require.NoError(w.t, yaml.Unmarshal(text, &generic))
		w.create(&generic)
	}
}

// finds expects exactly these findings. Each is "severity check", and then parts of its message, fix or [condition] after " … ".
// It retries, because authorization, admission and quotas all follow a change through caches.
func (w *ward) finds(want ...string) {
	w.t.Helper()
	manual, err := os.ReadFile("../../docs/doctor.md")
	require.NoError(w.t, err)
	require.EventuallyWithT(w.t, func(c *assert.CollectT) {
		findings, err := Run(w.t.Context(), w.options, time.Now())
		require.NoError(c, err)
		require.Len(c, findings, len(want))
		for i, finding := range findings {
			parts := strings.Split(w.expand(want[i]), " … ")
			assert.Equal(c, parts[0], string(finding.Severity)+" "+finding.Check, finding.Message)
			assert.NotEmpty(c, finding.Fix)
			assert.Contains(c, string(manual), "| `"+finding.Check+"` |")
			for _, part := range parts[1:] {
				assert.Contains(c, finding.Message+"; "+finding.Fix+" ["+finding.Condition+"]", part)
			}
		}
	}, 30*time.Second, 200*time.Millisecond)
}
