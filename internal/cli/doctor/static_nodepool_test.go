package doctor

import (
	"testing"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func TestANodePoolThatCannotHoldThePool(t *testing.T) {
	f := newFixture(t)
	using := func(name string) *fixture { return f.pool("backend: nodePool, nodeCount: 3, nodePool: " + name) }
	using("reserved").finds("error static-node-pool … no Karpenter")
	f.addCRD("nodepools", "NodePool", karpenterGroup, "v1")
	using("reserved").finds("error static-node-pool … reserved does not exist")
	f.withNodePool("dynamic", whenEmpty, "")
	using("dynamic").finds("error static-node-pool … has no spec.replicas")
	f.withNodePool("small", "replicas: 0, limits: {nodes: 2}", "")
	using("small").finds("warning node-pool-limit … limited to 2 nodes, and the pool needs 3")
	f.withNodePool("reserved", "replicas: 0", "")
	using("reserved").finds()
}

func TestASliceOfEachNode(t *testing.T) {
	f := newFixture(t, testcluster.Node{CPU: "4", Memory: "16Gi"})
	f.pool("backend: perNode, hardwareProfile: {cpu: 2100m}").finds()
	f.pool("backend: perNode, hardwareProfile: {cpu: 5}").finds("error fit")
}
