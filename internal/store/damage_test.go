package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/provisioner"
)

func TestAHoldWithADamagedCountIsUnreadable(t *testing.T) {
	for fields, want := range map[string]string{
		`"nodeCont":6`:                     `unknown field "nodeCont"`,
		`"node_count":"6"`:                 `unknown field "node_count"`,
		`"nodeCount":9223372036854775807`:  "above 100000",
		`"floor":100001`:                   "above 100000",
		`"nodeCount":99999999999999999999`: "cannot unmarshal",
		`"reason":"a count of zero"`:       "",
		`"team":"a later field"`:           "",
		`"nodeCount":6,"weight":2`:         "",
	} {
		_, err := read(map[string]string{"format": "1", "origin": "file", "holds": `[{"id":"a","expiresAt":"2027-01-04T12:00:00Z",` + fields + `}]`})
		if want == "" {
			assert.NoError(t, err, fields)
		} else {
			assert.ErrorIs(t, err, ErrUnreadable, fields)
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestARecordWithDamagedLabelsIsUnreadableUntilTheyAreRestored(t *testing.T) {
	for name, damaged := range map[string]map[string]string{
		"no pool":      {provisioner.LabelInstance: "forewarm"},
		"another pool": {provisioner.LabelInstance: "forewarm", provisioner.LabelPool: "wbe"},
		"none":         nil,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			namespace := cluster.Namespace(t)
			s, configMaps := open(t, namespace), cluster.Client.CoreV1().ConfigMaps(namespace)
			require.NoError(t, s.Update(t.Context(), "web", addHold("a", "")))
			record, err := configMaps.Get(t.Context(), s.Name("web"), metav1.GetOptions{})
			require.NoError(t, err)
			sound := record.Labels
			relabel := func(labels map[string]string) {
				record.Labels = labels
				record, err = configMaps.Update(t.Context(), record, metav1.UpdateOptions{})
				require.NoError(t, err)
			}

			relabel(damaged)
			testcluster.Eventually(t, func(c *assert.CollectT) { assert.ErrorContains(c, s.Get("web").Err, "forewarm.io/pool=web") })
			assert.ErrorIs(t, open(t, namespace).Get("web").Err, ErrUnreadable, "after a restart")
			relabel(sound)
			testcluster.Eventually(t, func(c *assert.CollectT) { assert.Len(c, s.Get("web").Holds, 1) })
		})
	}
}

func TestARecordThatLosesItsLabelsAndItsDataIsUnreadable(t *testing.T) {
	namespace := cluster.Namespace(t)
	s := open(t, namespace)
	require.NoError(t, s.Update(t.Context(), "web", addHold("a", "")))
	_, err := cluster.Client.CoreV1().ConfigMaps(namespace).Update(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.Name("web")}}, metav1.UpdateOptions{})
	require.NoError(t, err)
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.ErrorIs(c, s.Get("web").Err, ErrUnreadable) })
}

func TestACopyOrAnUnrelatedConfigMapMakesNoPool(t *testing.T) {
	namespace := cluster.Namespace(t)
	for name, data := range map[string]map[string]string{
		"forewarm-pool-backup": {"format": "1", "origin": "api"}, "forewarm-pool-notes": {"a": "b"}, "settings": {"format": "1"},
	} {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
		_, err := cluster.Client.CoreV1().ConfigMaps(namespace).Create(t.Context(), configMap, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	s := New(Options{Client: cluster.Client, Namespace: namespace, Instance: "forewarm", Changed: func(pool string) { t.Errorf("%s was announced", pool) }})
	s.Start(t.Context())
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, s.Problem()) })
	assert.Empty(t, s.Pools())
	assert.NoError(t, s.Get("notes").Err)
}
