package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func labelled(key, value string, taints ...corev1.Taint) testcluster.Node {
	return testcluster.Node{Labels: map[string]string{key: value}, Taints: taints}
}

func noSchedule(key, value string) corev1.Taint {
	return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
}

func TestASoundPoolHasNoFindings(t *testing.T) {
	node := labelled("team", "shop", noSchedule("dedicated", "shop"), noSchedule("ToBeDeletedByClusterAutoscaler", "1"))
	node.Zone = "a"
	w := newWard(t, node)
	w.add("Secret", "registry", `type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}`)
	w.pool("nodeCount: 2, zones: [a], nodeSelector: {team: shop}, tolerations: [{key: dedicated, value: shop}], images: [shop], imagePullSecrets: [registry]").finds()
	w.deploy(2)
	w.finds()
}

func TestAProfileThatFitsNoNodeOnceDaemonSetsAreCounted(t *testing.T) {
	w := newWard(t, testcluster.Node{Name: "large", CPU: "4", Memory: "16Gi"}, testcluster.Node{CPU: "2", Memory: "8Gi"})
	w.pool("hardwareProfile: {cpu: 4, memory: 15Gi}").finds()

	w.addWorkload("DaemonSet", "logs", requesting("cpu: 250m, memory: 500M"))
	w.addWorkload("DaemonSet", "elsewhere", "nodeSelector: {other: nodes}, "+requesting("cpu: 1"))
	w.finds("error fit … the nearest is large … hardwareProfile: {cpu: 3750m, memory: 15907Mi}")
	w.pool("hardwareProfile: {cpu: 3750m, memory: 15907Mi}").finds()
}

func TestASelectorThatMatchesNoNode(t *testing.T) {
	w := newWard(t)
	w.pool("nodeSelector: {team: absent}, images: [shop]").finds("warning nodes … no node matches")
	w.pool("hardwareProfile: {computeKind: gpu}").finds("warning nodes … offers nvidia.com/gpu")
}

func TestATaintThatIsNotTolerated(t *testing.T) {
	w := newWard(t, labelled("team", "shop", noSchedule("dedicated", "shop")), testcluster.Node{})
	w.pool("").finds()
	w.pool("nodeSelector: {team: shop}").finds(`error taints … add tolerations: [{key: dedicated, value: "shop", effect: NoSchedule}]`)
	w.pool(`nodeSelector: {team: shop}, tolerations: [{key: dedicated, value: "shop", effect: NoSchedule}]`).finds()
}

func TestUnknownZones(t *testing.T) {
	w := newWard(t, testcluster.Node{Zone: "eu-west-1a"}, testcluster.Node{Zone: "eu-west-1b"})
	w.pool("zones: [eu-west-1a, eu-west-1z]").finds("warning zones … no node is in zone eu-west-1z; … eu-west-1a, eu-west-1b")
	w.pool("zones: [eu-west1-a]").finds("error zones")
}

func TestAnImageCacheOnEveryNode(t *testing.T) {
	w := newWard(t, labelled("team", "shop"), testcluster.Node{})
	w.pool("images: [shop]").finds("warning image-cache … every node … 2 at present")
	w.pool("images: [shop], nodeSelector: {team: shop}").finds()
	w.pool("images: [shop], disableDaemonSetImageCache: true, imageCacheOnPausePods: true").finds()
}

func TestAnImageCacheOnNoNode(t *testing.T) {
	const gpuPool = "hardwareProfile: {computeKind: gpu}, images: [model]"
	node := testcluster.Node{Name: "unlabelled", Resources: map[string]string{"nvidia.com/gpu": "1"}}
	w := newWard(t, node)
	w.pool(gpuPool).finds("error image-cache … on no node, although placeholders can run on unlabelled")
	w.pool("disableCapacityPreprovisionerDeployment: true, images: [model], nodeSelector: {team: absent}").finds("warning image-cache … on no node")

	node.Name, node.Labels = "", map[string]string{"nvidia.com/gpu.present": "true"}
	control.Node(t, node)
	w.pool(gpuPool).finds()
}
