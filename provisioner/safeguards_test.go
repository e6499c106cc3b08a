package provisioner

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/condition"
)

func TestNoPlaceholderIsMadeUnderADangerousClass(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, bareCluster(t))
	classes := f.cluster.Client.SchedulingV1().PriorityClasses()
	makeClass := func(name string, value int32, policy corev1.PreemptionPolicy) {
		create(t, classes, &class{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, PreemptionPolicy: &policy})
	}
	removeOurs := func() { require.NoError(t, classes.Delete(t.Context(), PlaceholderClass, metav1.DeleteOptions{})) }
	untilStopped := func(why string) {
		f.until(func(c *assert.CollectT, s Status) {
			assertCondition(c, s, condition.PriorityClassUnsafe.Type, "CouldHarmPods", why)
			assert.Zero(c, *f.deployment(c).Spec.Replicas)
		})
	}
	makeClass(PlaceholderClass, 1000, corev1.PreemptLowerPriority)
	f.start(f.namespace)
	f.target.Count = 3
	untilStopped("has the value 1000, so placeholders could preempt real pods")
	require.NoError(t, f.Scale(t.Context(), "web", 3, ""))
	assert.Equal(t, []string{"POST deployments"}, f.transport.take(), "the count was never above zero")

	removeOurs()
	makeClass(PlaceholderClass, -5, corev1.PreemptLowerPriority)
	f.untilReplicas(3) // there is nothing lower to preempt
	makeClass("batch", -7, corev1.PreemptNever)
	untilStopped("could preempt pods of the class batch")

	removeOurs()
	makeClass(PlaceholderClass, 0, corev1.PreemptNever)
	untilStopped("would not give way")

	removeOurs()
	f.untilReplicas(3)
	assert.Empty(t, f.status().Conditions)
}

func TestAWriterThatKeepsResettingTheReplicasIsNamed(t *testing.T) {
	f := newFixture(t)
	f.settleAtZero()
	reset := func(subresources ...string) {
		err := kube.Client.AppsV1().RESTClient().Patch(types.MergePatchType).Namespace(f.namespace).Resource("deployments").Name("c3pp-web").
			SubResource(subresources...).Param("fieldManager", "argocd-controller").Body([]byte(`{"spec":{"replicas":2}}`)).Do(t.Context()).Error()
		require.NoError(t, err)
		f.untilReplicas(0)
	}
	reset()
	assert.Empty(t, f.status().Conditions, "one edit is not reported")
	reset("scale")
	f.untilCondition(condition.OtherWriter.Type, "ReplicasReset", `"argocd-controller" keeps changing`)
	f.skew = resetWindow
	assert.Empty(t, f.status().Conditions)
}
