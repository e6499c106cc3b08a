package provisioner

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// karpenterCRD is the least that Forewarm needs of a NodePool or a NodeClaim.
const karpenterCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.karpenter.sh}, spec: {
	group: karpenter.sh, scope: Cluster, names: {plural: %[1]s, kind: %[2]s},
	versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// nodePoolFixture has a NodePool of two empty nodes, and no Karpenter. Each NodeClaim is named after its node.
func nodePoolFixture(t *testing.T) (f *fixture, nodes []string) {
	t.Parallel()
	f = fixtureOn(t, bareCluster(t))
	f.installCRD(fmt.Sprintf(karpenterCRD, nodePools.Resource, kindNodePool))
	f.installCRD(fmt.Sprintf(karpenterCRD, nodeClaims.Resource, "NodeClaim"))
	f.start(f.namespace)
	add := func(resource schema.GroupVersionResource, text string) {
		object := parse[unstructured.Unstructured](f, "{apiVersion: karpenter.sh/v1, "+text+"}")
		f.eventually(func(c *assert.CollectT) { // a new CRD takes a moment to be served
			_, err := f.options.Dynamic.Resource(resource).Create(t.Context(), object, metav1.CreateOptions{})
			assert.NoError(c, err)
		})
	}
	add(nodePools, "kind: NodePool, metadata: {name: reserved}, spec: {replicas: 2}")
	ready := testcluster.Node{Labels: map[string]string{"test": f.namespace, labelInitialized: "true"}}
	nodes = []string{f.cluster.Node(t, ready), f.cluster.Node(t, ready)}
	for _, node := range nodes {
		add(nodeClaims, fmt.Sprintf("kind: NodeClaim, metadata: {name: %s, labels: {%s: reserved}}, status: {nodeName: %[1]s}", node, cluster.LabelNodePool))
	}
	f.target.Spec.Backend, f.target.Spec.NodePool, f.target.Count = BackendNodePool, "reserved", 2
	f.until(func(c *assert.CollectT, s Status) {
		assert.Equal(c, 2, s.Warm)
		assert.Equal(c, []string{"web"}, f.Pools())
	})
	return f, nodes
}

func TestASurplusNodeWithAFinishedPodIsRemovedByName(t *testing.T) {
	f, nodes := nodePoolFixture(t)
	pods := f.cluster.Client.CoreV1().Pods(f.namespace)
	for _, node := range nodes {
		create(t, pods, parse[corev1.Pod](f, fmt.Sprintf("{metadata: {name: %s}, spec: {nodeName: %[1]s, containers: [{name: job, image: job}]}}", node)))
	}
	f.eventually(func(c *assert.CollectT) { assert.Equal(c, 2, f.status().NodePool.BusyNodes) })
	_, err := pods.Patch(t.Context(), nodes[1], types.MergePatchType, []byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
	require.NoError(t, err)
	f.target.Count = 0
	f.until(func(c *assert.CollectT, s Status) { assert.Equal(c, 1, s.NodePool.Replicas) })
	claims, err := f.options.Dynamic.Resource(nodeClaims).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, claims.Items, 1)
	assert.Equal(t, nodes[0], claims.Items[0].GetName())
}

func TestOnlySpareNodesAreMarkedAndCharged(t *testing.T) {
	f, nodes := nodePoolFixture(t)
	marked := func(want ...bool) {
		f.until(func(c *assert.CollectT, _ Status) {
			assert.Equal(c, want, []bool{hasTaint(f.Cluster().Nodes.Get(nodes[0]), spareTaint), hasTaint(f.Cluster().Nodes.Get(nodes[1]), spareTaint)})
		})
	}
	marked(true, true)
	f.target.Count = 1
	pod := create(t, f.cluster.Client.CoreV1().Pods(f.namespace), parse[corev1.Pod](f, "{metadata: {name: job}, spec: {nodeName: "+nodes[0]+", containers: [{name: job, image: job}]}}"))
	marked(false, true)
	held := f.Holdings(Spec{Name: "web"}, nil)
	require.Len(t, held.Spare, 1)
	assert.Equal(t, nodes[1], held.Spare[0].NodeName)
	assert.Equal(t, []time.Time{pod.CreationTimestamp.Time}, held.Taken)
}

func TestScaleFailsUntilItsTaintsAreOff(t *testing.T) {
	f, nodes := nodePoolFixture(t)
	ctx, giveUp := context.WithCancel(t.Context())
	result := make(chan error, 1)
	go func() { result <- f.Scale(ctx, "web", 1, "") }()
	f.eventually(func(c *assert.CollectT) { assert.Equal(c, 1, f.status().NodePool.Replicas) })
	giveUp()
	require.Error(t, <-result)
	require.True(t, isShrinking(f.Cluster().Nodes.Get(nodes[0])))

	require.NoError(t, f.options.Dynamic.Resource(nodeClaims).Delete(t.Context(), nodes[1], metav1.DeleteOptions{}))
	f.eventually(func(c *assert.CollectT) { assert.NoError(c, f.Scale(t.Context(), "web", 1, "")) })
	assert.False(t, isShrinking(f.Cluster().Nodes.Get(nodes[0])))
}

func TestANodePoolsLimitIsAQuantity(t *testing.T) {
	for written, want := range map[string]int{`{"nodes": 3}`: 3, `{"nodes": "20"}`: 20, `{"nodes": "1k"}`: 1000, `{"cpu": 8}`: noReplicas} {
		live := &unstructured.Unstructured{}
		require.NoError(t, live.UnmarshalJSON([]byte(`{"kind": "NodePool", "spec": {"limits": `+written+`}}`)))
		assert.Equal(t, want, trimNodePool(live).limit, written)
	}
}

func TestANodePoolBackendWithoutKarpenterSaysSo(t *testing.T) {
	f := newFixture(t)
	f.target.Spec.Backend, f.target.Spec.NodePool = BackendNodePool, "reserved"
	f.untilCondition(condition.BackendUnavailable.Type, "NotInstalled", "no Karpenter NodePools")
	assert.Empty(t, f.transport.take())
}

func TestAStartingNodeIsNotWarmAndDriftIsNoFault(t *testing.T) {
	f, nodes := nodePoolFixture(t)
	_, err := f.cluster.Client.CoreV1().Nodes().Patch(t.Context(), nodes[0], types.MergePatchType, []byte(`{"metadata":{"labels":{"`+labelInitialized+`":null}}}`), metav1.PatchOptions{})
	require.NoError(t, err)
	assert.Equal(t, 1, f.untilCondition(condition.Short.Type, "Launching", "").Warm)

	// Karpenter launches a drifted node's successor first.
	_, err = f.options.Dynamic.Resource(nodeClaims).Create(t.Context(), parse[unstructured.Unstructured](f, `{apiVersion: karpenter.sh/v1, kind: NodeClaim,
		metadata: {name: old, labels: {karpenter.sh/nodepool: reserved}}, status: {conditions: [{type: Drifted, status: "True"}]}}`), metav1.CreateOptions{})
	require.NoError(t, err)
	f.eventually(func(c *assert.CollectT) {
		assert.Equal(c, 3, f.nodePools.nodesOf("reserved").claims)
	})
	f.status()
	f.skew = 2 * karpenterGrace
	assert.Nil(t, condition.BackendUnavailable.In(f.status().Conditions))
}
