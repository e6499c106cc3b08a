package provisioner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func (f *fixture) enforce(level string) {
	patch := `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"` + level + `"}}}`
	_, err := f.cluster.Client.CoreV1().Namespaces().Patch(f.t.Context(), f.namespace, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(f.t, err)
}

func (f *fixture) limitPods(most string) {
	quotas := f.cluster.Client.CoreV1().ResourceQuotas(f.namespace)
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "pods"}}
	quota.Spec.Hard = corev1.ResourceList{corev1.ResourcePods: resource.MustParse(most)}
	create(f.t, quotas, quota)
	f.eventually(func(c *assert.CollectT) {
		quota, err := quotas.Get(f.t.Context(), "pods", metav1.GetOptions{})
		require.NoError(c, err)
		assert.NotEmpty(c, quota.Status.Hard)
	})
}

func TestEveryPodPassesTheRestrictedLevel(t *testing.T) {
	f := newFixture(t)
	f.enforce("restricted")
	f.addNode("")
	f.target.Spec.Cache.Images, f.target.Spec.Cache.OnPlaceholders = []string{f.image("shop")}, true
	f.warm(1)
	assert.EqualValues(t, -9, *f.pods(t, RolePlaceholder)[0].Spec.Priority)
	assert.EqualValues(t, 1_000_000, *f.pods(t, RoleImageCache)[0].Spec.Priority)
}

func TestAShortPoolSaysWhy(t *testing.T) {
	for name, test := range map[string]struct {
		cause           func(*fixture)
		reason, message string
	}{
		"no room":           {func(f *fixture) { f.target.Count = 5 }, "Unschedulable", "Insufficient cpu"},
		"one for each node": {func(f *fixture) { f.target.Count, f.target.Spec.OnePerNode = 2, true }, "Unschedulable", "anti-affinity"},
		"a quota":           {func(f *fixture) { f.limitPods("0") }, "Quota", "0 of 1 placeholders are warm: "},
		"a missing class":   {func(f *fixture) { f.target.Spec.PriorityClassName = "missing" }, "Admission", "no PriorityClass with name missing"},
		"a bad pause image": {func(f *fixture) {
			f.target.Spec.PauseImage = f.image("pause")
			kube.SetImage(f.image("pause"), testcluster.Image{Failure: "not found"})
		}, "NotStarting", "not found"},
		"a missing claim template": {func(f *fixture) {
			f.target.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("missing")}}
			f.skew = time.Hour
		}, "NotStarting", "has not started after 10m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.addNode("")
			test.cause(f)
			f.untilCondition(condition.Short.Type, test.reason, test.message)
		})
	}
}

func TestZonesShowTheirShortfall(t *testing.T) {
	f := newFixture(t)
	f.addNode("a")
	f.addNode("outside")
	f.target.Count, f.target.Spec.Zones = 6, []string{"a", "b"}
	f.until(func(c *assert.CollectT, s Status) {
		assert.Equal(c, PodStates{Running: 4, Pending: 2}, s.PodStates)
		assert.Equal(c, map[string]ZoneStatus{"a": {Desired: 3, Warm: 4}, "b": {Desired: 3, Shortfall: 3}}, s.Zones)
	})
}

func TestZoneShares(t *testing.T) {
	for name, test := range map[string]struct {
		count  int
		pinned []string
		warm   map[string]int
		want   map[string]ZoneStatus
	}{
		"the remainder makes no shortfall": {3, []string{"a", "b"}, map[string]int{"a": 1, "b": 2}, map[string]ZoneStatus{"a": {1, 1, 0}, "b": {2, 2, 0}}},
		"an empty pinned zone is short":    {2, []string{"a", "b"}, map[string]int{"a": 2}, map[string]ZoneStatus{"a": {1, 2, 0}, "b": {1, 0, 1}}},
		"nodes with no zone are left out":  {3, nil, map[string]int{"": 2, "a": 1}, map[string]ZoneStatus{"a": {1, 1, 0}}},
		"no zones at all":                  {3, nil, nil, map[string]ZoneStatus{}},
	} {
		assert.Equal(t, test.want, shareOut(test.count, test.pinned, test.warm), name)
	}
}

func TestOnlyRealNodeChangesWakeAPool(t *testing.T) {
	f := newFixture(t)
	node := f.addNode("")
	f.warm(0)
	patchNode := func(name, patch string, subresources ...string) {
		patched, err := kube.Client.CoreV1().Nodes().Patch(t.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
		require.NoError(t, err)
		f.eventually(func(c *assert.CollectT) {
			require.NotNil(c, f.Cluster().Nodes.Get(name))
			assert.GreaterOrEqual(c, watch.Version(f.Cluster().Nodes.Get(name)), watch.Version(patched))
		})
	}
	other := kube.Node(t, testcluster.Node{})
	f.eventually(func(c *assert.CollectT) { // the Deployment's last status updates may still be on their way
		before := f.wakes.Load()
		patchNode(node, `{"status":{"conditions":[{"type":"Ready","message":"`+time.Now().String()+`"}]}}`, "status")
		patchNode(other, `{"metadata":{"labels":{"changed":"`+time.Now().Format("150405.000000")+`"}}}`)
		assert.Equal(c, before, f.wakes.Load())
	})

	patchNode(node, `{"spec":{"taints":[{"key":"karpenter.sh/disrupted","effect":"NoSchedule"}]}}`)
	status := f.untilCondition(condition.Short.Type, "NodeUnavailable", node)
	assert.Equal(t, PodStates{Running: 1}, status.PodStates)
	assert.Zero(t, status.Warm)
}

func TestShrinkingFreesWholeNodesAndKeepsZones(t *testing.T) {
	f := newFixture(t)
	zoneOf := map[string]string{}
	for i := range 10 {
		zone := string(rune('a' + i%3))
		zoneOf[f.addNode(zone)] = zone
	}
	f.target.Count = 40
	f.warm(0)
	f.transport.take()

	f.target.Count = 10
	f.warm(0)
	nodes, zones := f.placeholdersByNode(t), map[string]bool{}
	for node := range nodes {
		zones[zoneOf[node]] = true
	}
	assert.Len(t, nodes, 3)
	assert.Len(t, zones, 3)
	assert.Len(t, f.transport.accepted(), 11, "a cost for each survivor, and the count")
}

func TestTimeToWarmIncludesThePull(t *testing.T) {
	f := newFixture(t)
	kube.NodeGroup(t, testcluster.NodeGroup{Node: testcluster.Node{Labels: f.target.Spec.NodeSelector}, Delay: 2 * time.Second})
	kube.SetImage(f.image("model"), testcluster.Image{PullTime: 3 * time.Second})
	f.target.Count, f.target.Spec.Cache.Images = 2, []string{f.image("model")}
	assert.Nil(t, f.status().TimeToWarm)
	began := time.Now()
	f.warm(1)
	measured := f.until(func(c *assert.CollectT, s Status) { assert.NotNil(c, s.TimeToWarm) }).TimeToWarm
	assert.Equal(t, 1, measured.Samples)
	assert.GreaterOrEqual(t, measured.Seconds, 4.0)
	assert.LessOrEqual(t, measured.Seconds, time.Since(began).Seconds()+1)

	f.start(f.namespace)
	f.until(func(c *assert.CollectT, s Status) {
		assert.Equal(c, measured, s.TimeToWarm, "a restart reads it off the cluster")
	})
}
