package provisioner

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestAPodWakesOnlyThePoolsWhoseRoomItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		size := func(cpu string) corev1.ResourceList {
			return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("1Gi")}
		}
		client := fake.NewSimpleClientset()
		for _, zone := range []string{"a", "b"} {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: map[string]string{corev1.LabelOSStable: "linux", corev1.LabelTopologyZone: zone}}}
			node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("9"), "memory": resource.MustParse("64Gi"), "pods": resource.MustParse("110")}
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
			require.NoError(t, client.Tracker().Add(node))
		}
		var mu sync.Mutex
		woken := map[string]bool{}
		r := NewReconciler(Options{Client: client, Changed: func(pool string) {
			mu.Lock()
			defer mu.Unlock()
			woken[pool] = true
		}})
		r.Start(t.Context())
		anywhere := Spec{Name: "anywhere", Namespace: "ops", Backend: BackendCapacityBuffer, Requests: size("4")}
		inB := Spec{Name: "inb", Namespace: "ops", Backend: BackendCapacityBuffer, Requests: size("4"), Zones: []string{"b"}}
		filling := Spec{Name: "filling", Namespace: "ops", FillNode: true, Requests: size("100m")}
		type outcome struct {
			woken        []string
			warm         int
			smallestNode string
		}
		settle := func() outcome {
			time.Sleep(time.Minute) // of the test's own clock
			synctest.Wait()
			names := slices.Sorted(maps.Keys(woken))
			r.Status(inB, 9, time.Now())
			defer clear(woken)
			return outcome{names, r.Status(anywhere, 9, time.Now()).Warm, new(r.NodeRoom(filling, time.Now()).Smallest.List()).Cpu().String()}
		}
		settle()
		settle()
		run := func(name, node, cpu string, owners ...metav1.OwnerReference) outcome {
			require.NoError(t, client.Tracker().Add(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, OwnerReferences: owners},
				Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: size(cpu)}}}},
			}))
			return settle()
		}

		assert.Equal(t, outcome{nil, 4, "9"}, run("slack", "a", "1"))
		assert.Equal(t, outcome{nil, 4, "9"}, run("waiting", "", "8"))
		assert.Equal(t, outcome{[]string{"anywhere"}, 3, "9"}, run("first", "a", "1"))
		assert.Equal(t, outcome{[]string{"anywhere", "inb"}, 1, "9"}, run("large", "b", "6"))
		assert.Equal(t, outcome{[]string{"filling"}, 1, "8500m"}, run("agent", "b", "500m", metav1.OwnerReference{Kind: kindDaemonSet, Name: "logs", Controller: new(true)}))

		require.NoError(t, client.CoreV1().Pods("shop").Delete(t.Context(), "large", metav1.DeleteOptions{}))
		assert.Equal(t, outcome{[]string{"anywhere", "inb"}, 3, "8500m"}, settle())
		require.NoError(t, client.CoreV1().Nodes().Delete(t.Context(), "b", metav1.DeleteOptions{}))
		assert.Equal(t, outcome{[]string{"anywhere", "filling", "inb"}, 1, "9"}, settle())
	})
}
