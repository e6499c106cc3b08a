package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/provisioner"
)

const shopNodes = "nodeSelector: {team: shop}, "

func TestATolerationThatAdmissionAddsIsNoFinding(t *testing.T) {
	node := labelled("team", "shop", noSchedule("nvidia.com/gpu", "present"))
	node.Resources = map[string]string{"nvidia.com/gpu": "1"}
	newWard(t, node).pool(shopNodes + "hardwareProfile: {resources: {nvidia.com/gpu: 1}}, images: [model]").finds()
}

func TestASelectorThatEveryNodeMeets(t *testing.T) {
	w := newWard(t, labelled("team", "shop"), labelled("team", "shop"))
	w.pool(shopNodes + "images: [shop]").finds("warning image-cache … every node … 2 at present")
}

func TestAPlaceholderThatLeavesTheCacheNoRoom(t *testing.T) {
	w := newWard(t, labelled("team", "shop"))
	const cache = shopNodes + "images: [shop, proxy], imageCache: {resources: {requests: {cpu: 50m}}}, "
	w.pool(cache + "hardwareProfile: {cpu: 4}").finds("error fit … leave no room … at most {cpu: 3900m}")
	w.pool(cache + "hardwareProfile: {cpu: 2}").finds("warning fit … leave no room")
	w.pool(cache + "hardwareProfile: {cpu: 3900m}").finds()
	w.deploy(0)
	w.finds()
}

func TestACacheClassThatIsMissingOrPreempts(t *testing.T) {
	w := newWard(t, labelled("team", "shop"))
	w.pool(shopNodes + "images: [shop], imageCache: {priorityClassName: low}").finds("error priority … low does not exist")
	w.add("PriorityClass", "low", "value: 5")
	w.finds("warning priority … preemptionPolicy: Never")
}

func TestVolumesThatThePodSecurityLevelRefuses(t *testing.T) {
	w := newWard(t, labelled("team", "shop"))
	strict := w.namespace + "-baseline"
	assert.NoError(t, control.CreateNamespace(t.Context(), strict, map[string]string{"pod-security.kubernetes.io/enforce": "baseline"}))
	const steps = shopNodes + "warmup: {volumes: [{name: m, hostPath: {path: /m}}], steps: [{name: a, image: fetch}]}"
	w.pool(steps).finds()
	w.pool(steps + ", namespace: " + strict).finds(`error admission … a warm-up pod … "baseline:latest" … hostPath … level is privileged`)
}

func TestTheStepThatEachNodeIsAt(t *testing.T) {
	node := labelled("team", "shop")
	node.Name = "gpu-a"
	w := newWard(t, node)
	control.SetImage("doctor-fetch", testcluster.Image{Busy: true})
	control.SetImage("doctor-unpack", testcluster.Image{ExitCode: 3, Output: "no space left"})
	w.pool(shopNodes + "warmup: {steps: [{name: weights, image: doctor-fetch}, {name: unpack, image: doctor-unpack}]}")
	// With no scheduler here, a DaemonSet's own pod would get no node.
	pod := provisioner.Render(provisioner.Owner{}, w.options.Pools[0].Spec, 0).Warmup.Spec.Template
	pod.Name, pod.Namespace, pod.Spec.NodeName, pod.Spec.PriorityClassName = "steps", w.namespace, node.Name, ""
	_, err := control.Client.CoreV1().Pods(w.namespace).Create(t.Context(), &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, metav1.CreateOptions{})
	require.NoError(t, err)
	w.finds("warning warmup … on gpu-a, step 1 of 2, weights, is running")
	control.SetImage("doctor-fetch", testcluster.Image{})
	w.finds("error warmup … on gpu-a, step 2 of 2, unpack, failed with exit code 3: no space left … [ImageCacheDegraded]")
}

func TestAClaimThatPlaceholdersCannotMake(t *testing.T) {
	w := newWard(t)
	w.addWorkload("Deployment", "shop", "resourceClaims: [{name: gpu, resourceClaimName: ours}], "+requesting("cpu: 1"))
	w.pool(followShop).finds("warning workload … ResourceClaim ours … [WorkloadNotCopied]")

	w.addWorkload("Deployment", "own", "resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu}], "+requesting("cpu: 1"))
	w.pool("workload: {kind: Deployment, name: own}, images: []").finds("warning preemption … claimed device … floors only")
}

func TestFindingTheInstallation(t *testing.T) {
	install := func(instance string) *ward {
		w := newWard(t)
		w.add("Deployment", instance, `metadata: {labels: {app.kubernetes.io/name: forewarm}}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: forewarm, image: forewarm, args: [run, --instance=`+instance+`]}]}}}`)
		return w
	}
	find := func(known Daemon) Daemon { return Find(t.Context(), control.Client, known) }
	assert.Zero(t, find(Daemon{}))
	blue := Daemon{install("blue").namespace, "blue"}
	assert.Equal(t, blue, find(Daemon{}))

	install("green")
	assert.Zero(t, find(Daemon{}), "with two, neither is guessed")
	assert.Equal(t, blue, find(Daemon{Instance: "blue"}))
	assert.Equal(t, blue, find(Daemon{Namespace: blue.Namespace}))
}
