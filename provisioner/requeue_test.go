package provisioner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// The cluster is this test's alone, because a pod that another test deletes would wake the workload too.
func TestAPodWaitingForAFullNodeStartsOnceTheNodeIsMarked(t *testing.T) {
	t.Parallel()
	own := testcluster.New(t, testcluster.Options{})
	f := fixtureOn(t, own)
	f.start(f.namespace)
	f.addNode("")
	own.SetImage(f.image("late"), testcluster.Image{Failure: "not found"})
	f.target.Count, f.target.Spec.Cache.Images = 4, []string{f.image("late")}
	f.until(func(c *assert.CollectT, s Status) {
		assert.Equal(c, 4, s.PodStates.Running)
		assert.Len(c, s.DaemonSet.Errors, 1)
	})
	workload := f.runWorkload(own.Namespace(t), Affinity(f.owner, f.target.Spec, true))
	f.eventually(func(c *assert.CollectT) {
		conditions := f.reread(c, workload).Status.Conditions
		require.Len(c, conditions, 1)
		assert.Contains(c, conditions[0].Message, "Insufficient cpu")
	})

	own.SetImage(f.image("late"), testcluster.Image{})
	f.until(func(c *assert.CollectT, s Status) {
		assert.Equal(c, corev1.PodRunning, f.reread(c, workload).Status.Phase)
		assert.Equal(c, 1, s.Preemptions)
	})
	assert.Empty(t, f.pods(t, roleRequeue))
}
