package provisioner

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// This has a cluster of its own, since it deletes a priority class and stops the API server.
func TestManyPoolsAndAnOutage(t *testing.T) {
	t.Parallel()
	const pools = 50
	f := fixtureOn(t, bareCluster(t))
	f.start()
	applyAll := func(count int) []string {
		var workers errgroup.Group
		for i := range pools {
			target := Target{Spec: f.target.Spec, Count: count}
			target.Spec.Name = fmt.Sprint("pool", i)
			workers.Go(func() error { return f.Apply(t.Context(), target, f.now()) })
		}
		require.NoError(t, workers.Wait())
		f.takeEvents()
		return f.transport.take()
	}
	f.transport.held.Lock()
	assert.Equal(t, slices.Repeat([]string{"POST deployments"}, pools), applyAll(1))
	assert.Len(t, applyAll(5), pools)
	assert.Empty(t, applyAll(5))
	f.transport.held.Unlock()
	assert.Len(t, f.Pools(), pools)

	classes := f.cluster.Client.SchedulingV1().PriorityClasses()
	require.NoError(t, classes.Delete(t.Context(), PlaceholderClass, metav1.DeleteOptions{}))
	f.until(func(c *assert.CollectT, _ Status) {
		_, err := classes.Get(t.Context(), PlaceholderClass, metav1.GetOptions{})
		assert.NoError(c, err)
	})

	f.cluster.StopAPIServer()
	f.eventually(func(c *assert.CollectT) {
		status := f.status()
		assert.False(c, status.Known)
		assertCondition(c, status, condition.NamespaceNotWatched.Type, "Unreachable", "")
	})
	require.NoError(t, f.cluster.StartAPIServer(t.Context()))
	f.target.Count = 9
	f.until(func(c *assert.CollectT, s Status) {
		assert.True(c, s.Known)
		assert.EqualValues(c, 9, *f.deployment(c).Spec.Replicas)
	})
}

// A pass at rest touches no server, so a fake one will do. Its cost must not grow with the number of pools.
func BenchmarkPassAtRest(b *testing.B) {
	for _, pools := range []int{100, 1000} {
		b.Run(fmt.Sprint(pools, "pools"), func(b *testing.B) {
			client, spec := fake.NewClientset(), gpuSpec()
			for i := range pools {
				spec.Name = fmt.Sprint("pool", i)
				for _, object := range Render(Owner{}, spec, 1).List() {
					if _, own := object.(manifest).GetLabels()[LabelPool]; own || i == 0 {
						require.NoError(b, client.Tracker().Add(object))
					}
				}
			}
			r := NewReconciler(Options{Client: client})
			r.Start(b.Context())
			testcluster.Eventually(b, func(c *assert.CollectT) { assert.True(c, r.Synced()) })
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, r.Apply(b.Context(), Target{Spec: spec, Count: 1}, noon))
				r.Status(spec, 1, noon)
			}
		})
	}
}
