package doctor

import (
	"testing"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func TestASelectorThatEveryNodeMeets(t *testing.T) {
	f := newFixture(t, labelled("team", "shop"), labelled("team", "shop"))
	f.pool(shopNodes + "images: [shop]").finds("warning image-cache … every node … 2 at present")
}

func TestAPlaceholderThatLeavesTheCacheNoRoom(t *testing.T) {
	f := newFixture(t, labelled("team", "shop"))
	const cache = shopNodes + "images: [shop, proxy], imageCache: {resources: {requests: {cpu: 50m}}}, "
	f.pool(cache + "hardwareProfile: {cpu: 4}").finds("error fit … leave no room … at most {cpu: 3900m}")
	f.pool(cache + "hardwareProfile: {cpu: 2}").finds("warning fit … leave no room")
	f.pool(cache + "hardwareProfile: {cpu: 3900m}").finds()
	f.deploy(0)
	f.finds()
}

func TestACacheClassThatIsMissingOrPreempts(t *testing.T) {
	f := newFixture(t, labelled("team", "shop"))
	f.pool(shopNodes + "images: [shop], imageCache: {priorityClassName: low}").finds("error priority … low does not exist")
	f.add("PriorityClass", "low", "value: 5")
	f.finds("warning priority … preemptionPolicy: Never")
}

func TestAnImageCacheOnEveryNode(t *testing.T) {
	f := newFixture(t, labelled("team", "shop"), testcluster.Node{})
	f.pool("images: [shop]").finds("warning image-cache … every node … 2 at present")
	f.pool("images: [shop], nodeSelector: {team: shop}").finds()
	f.pool("images: [shop], disableDaemonSetImageCache: true, imageCacheOnPausePods: true").finds()
}

func TestAnImageCacheOnNoNode(t *testing.T) {
	const gpuPool = "hardwareProfile: {computeKind: gpu}, images: [model]"
	node := testcluster.Node{Name: "unlabelled", Resources: map[string]string{"nvidia.com/gpu": "1"}}
	f := newFixture(t, node)
	f.pool(gpuPool).finds("error image-cache … on no node, although placeholders can run on unlabelled")
	f.pool("disableCapacityPreprovisionerDeployment: true, images: [model], nodeSelector: {team: absent}").finds("warning image-cache … on no node")

	node.Name, node.Labels = "", map[string]string{"nvidia.com/gpu.present": "true"}
	control.Node(t, node)
	f.pool(gpuPool).finds()
}
