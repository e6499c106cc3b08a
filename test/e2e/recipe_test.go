package e2e

import (
	"testing"
	"time"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// slowNodeGroup is for a test that pods start on warm nodes. A node that came at once could take a pod
// while that pod's placeholder is still leaving.
func slowNodeGroup(t *testing.T, node testcluster.Node) *testcluster.Launcher {
	return cluster.NodeGroup(t, testcluster.NodeGroup{Node: node, BatchWindow: time.Second, Delay: 4 * time.Second})
}
