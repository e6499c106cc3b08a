package doctor

import (
	"testing"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func TestASizeThatWastesMuchOfItsNode(t *testing.T) {
	f := newFixture(t, testcluster.Node{Name: "roomy", CPU: "4", Memory: "16Gi"})
	f.pool("hardwareProfile: {cpu: 2100m}").finds("warning waste … leave 48% of a node such as roomy … fillNode: true")
	f.pool("hardwareProfile: {cpu: 1900m}").finds()
	f.pool("hardwareProfile: {fillNode: true}").finds()
}

func TestFillingNodesOfSeveralSizes(t *testing.T) {
	f := newFixture(t, testcluster.Node{CPU: "4", Memory: "16Gi"}, testcluster.Node{CPU: "16", Memory: "64Gi"})
	f.pool("hardwareProfile: {fillNode: true}").finds("warning fill-node … the smallest, {cpu: 4, memory: 16Gi}")
}
