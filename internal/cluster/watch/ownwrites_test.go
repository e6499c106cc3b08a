package watch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

func TestOwnWritesShowUntilTheWatchHasThem(t *testing.T) {
	type configMaps = Cache[*corev1.ConfigMap]
	at := func(version string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "one", UID: "1", ResourceVersion: version}}
	}
	remade := at("5")
	remade.UID = "2"
	deliver := func(c *configMaps, version string) {
		require.NoError(t, c.store.Update(at(version)))
		c.confirm(at(version), false)
	}
	// The watch has delivered version 1 before each.
	for name, test := range map[string]struct {
		steps func(*configMaps)
		want  []*corev1.ConfigMap
	}{
		"a write shows at once":                   {func(c *configMaps) { c.Wrote(at("3")) }, []*corev1.ConfigMap{at("3")}},
		"an older delivery does not hide it":      {func(c *configMaps) { c.Wrote(at("3")); deliver(c, "2") }, []*corev1.ConfigMap{at("3")}},
		"a newer delivery replaces it":            {func(c *configMaps) { c.Wrote(at("3")); deliver(c, "4") }, []*corev1.ConfigMap{at("4")}},
		"an unconfirmed write expires":            {func(c *configMaps) { c.Wrote(at("3")); time.Sleep(ownWriteTTL + time.Second) }, []*corev1.ConfigMap{at("1")}},
		"a deletion outlasts a late update":       {func(c *configMaps) { c.Deleted(at("1")); deliver(c, "2") }, []*corev1.ConfigMap{}},
		"a late answer does not hide a newer one": {func(c *configMaps) { c.Wrote(at("3")); c.Wrote(at("2")) }, []*corev1.ConfigMap{at("3")}},
		"a deletion outlasts a late answer":       {func(c *configMaps) { c.Deleted(at("1")); c.Wrote(at("2")) }, []*corev1.ConfigMap{}},
		"a late deletion spares a successor":      {func(c *configMaps) { c.Wrote(remade); c.Deleted(at("1")) }, []*corev1.ConfigMap{remade}},
		"a deleted successor hides the first too": {func(c *configMaps) { c.Wrote(remade); c.Deleted(remade) }, []*corev1.ConfigMap{}},
		"a kept write does not expire": {
			func(c *configMaps) { c.keepWrites = true; c.Wrote(at("3")); time.Sleep(time.Hour) }, []*corev1.ConfigMap{at("3")},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := New(Options[*corev1.ConfigMap, *corev1.ConfigMap]{
				Source: &cache.ListWatch{}, Example: &corev1.ConfigMap{}, Group: (*corev1.ConfigMap).GetName,
				Trim: func(live *corev1.ConfigMap) *corev1.ConfigMap { return live },
			})
			deliver(c, "1")
			test.steps(c)
			assert.Equal(t, test.want, c.List("one"), name)
		})
	}
}
