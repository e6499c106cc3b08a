package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	f := newFixture(t, node)
	f.add("Secret", "registry", `type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}`)
	f.pool("nodeCount: 2, zones: [a], nodeSelector: {team: shop}, tolerations: [{key: dedicated, value: shop}], images: [shop], imagePullSecrets: [registry]").finds()
	f.deploy(2)
	f.finds()
}

func TestAProfileThatFitsNoNodeOnceDaemonSetsAreCounted(t *testing.T) {
	f := newFixture(t, testcluster.Node{Name: "large", CPU: "4", Memory: "16Gi"}, testcluster.Node{CPU: "2", Memory: "8Gi"})
	f.pool("hardwareProfile: {cpu: 4, memory: 15Gi}").finds()

	f.addWorkload("DaemonSet", "logs", requesting("cpu: 250m, memory: 500M"))
	f.addWorkload("DaemonSet", "elsewhere", "nodeSelector: {other: nodes}, "+requesting("cpu: 1"))
	f.finds("error fit … the nearest is large … hardwareProfile: {cpu: 3750m, memory: 15907Mi}")
	f.pool("hardwareProfile: {cpu: 3750m, memory: 15907Mi}").finds()
}

func TestASelectorThatMatchesNoNode(t *testing.T) {
	f := newFixture(t)
	f.pool("nodeSelector: {team: absent}, images: [shop]").finds("warning nodes … no node matches")
	f.pool("hardwareProfile: {computeKind: gpu}").finds("warning nodes … offers nvidia.com/gpu")
}

func TestATaintThatIsNotTolerated(t *testing.T) {
	f := newFixture(t, labelled("team", "shop", noSchedule("dedicated", "shop")), testcluster.Node{})
	f.pool("").finds()
	f.pool("nodeSelector: {team: shop}").finds(`error taints … add tolerations: [{key: dedicated, value: "shop", effect: NoSchedule}]`)
	f.pool(`nodeSelector: {team: shop}, tolerations: [{key: dedicated, value: "shop", effect: NoSchedule}]`).finds()
}

func TestUnknownZones(t *testing.T) {
	f := newFixture(t, testcluster.Node{Zone: "eu-west-1a"}, testcluster.Node{Zone: "eu-west-1b"})
	f.pool("zones: [eu-west-1a, eu-west-1z]").finds("warning zones … no node is in zone eu-west-1z; … eu-west-1a, eu-west-1b")
	f.pool("zones: [eu-west1-a]").finds("error zones")
}

func TestStaticPodsAndPodSlotsCount(t *testing.T) {
	f := newFixture(t, testcluster.Node{Name: "small", CPU: "4", Memory: "16Gi", Resources: map[string]string{"pods": "3"}})
	f.pool("hardwareProfile: {cpu: 4}").finds()

	small, err := control.Client.CoreV1().Nodes().Get(t.Context(), "small", metav1.GetOptions{})
	require.NoError(t, err)
	f.add("Pod", "proxy", `metadata: {ownerReferences: [{apiVersion: v1, kind: Node, name: small, uid: "`+string(small.UID)+`", controller: true}]},
		spec: {nodeName: small, `+requesting("cpu: 500m")+"}")
	f.finds("error fit … hardwareProfile: {cpu: 3500m}")

	f.pool("hardwareProfile: {cpu: 100m}, nodeSelector: {kubernetes.io/hostname: small}, images: [shop], nodeCount: 1").finds()
	f.pool("hardwareProfile: {cpu: 100m}, nodeSelector: {kubernetes.io/hostname: small}, images: [shop], nodeCount: 2").finds("warning fit … leave no room … limit on pods")

	f.addWorkload("DaemonSet", "logs", requesting(""))
	f.addWorkload("DaemonSet", "metrics", requesting(""))
	f.pool("hardwareProfile: {cpu: 100m}").finds("error fit … limit on pods")
}
