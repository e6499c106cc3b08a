package provisioner

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// cacheView has a node for each letter: its cache pod holds the image (h), is pending (p), is degraded (d) or is missing (-).
func cacheView(nodes string) *imageCache {
	v := &view{spec: Spec{Cache: ImageCache{Images: []string{"shop"}}}, clock: clock{now: noon}, history: &history{}, node: func(string) *node { return &node{usable: true} }}
	var pods []*pod
	for i, state := range nodes {
		age := map[rune]time.Duration{'h': 2 * time.Hour, 'p': time.Minute, 'd': 10 * time.Minute}[state]
		if state != '-' {
			pods = append(pods, &pod{
				ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(noon.Add(-age))}, role: RoleImageCache, node: fmt.Sprint(i),
				containers: []container{{name: cachedImage{reference: "shop"}.container(), pulled: state == 'h'}},
			})
		}
	}
	v.steps = newWarmupSteps(v, nil, nil)
	return newImageCache(v, &object{nodes: len(nodes)}, pods)
}

func TestTheAutomaticBreakerAtHalf(t *testing.T) {
	for name, test := range map[string]struct {
		nodes   string
		openFor time.Duration
		open    bool
		recheck time.Duration
	}{
		"stays closed below the share":                  {nodes: "dhh"},
		"opens at the share":                            {nodes: "ddhh", open: true},
		"waits for pending pods":                        {nodes: "pp", recheck: 9 * time.Minute},
		"is not opened by missing pods":                 {nodes: "d--"},
		"stays closed with no nodes":                    {nodes: ""},
		"stays open down to half the share":             {nodes: "dhhh", openFor: time.Hour, open: true},
		"closes below half the share":                   {nodes: "dhhhh", openFor: time.Hour},
		"stays open while pods are replaced":            {nodes: "hp--", openFor: time.Hour, open: true},
		"stays open at first with no nodes to judge by": {nodes: "", openFor: time.Hour, open: true},
		"stays open for a minute at the least":          {nodes: "hh", openFor: 20 * time.Second, open: true, recheck: 40 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			v := cacheView(test.nodes)
			v.spec.Cache.AutoBreakerPercent = 50
			if test.openFor > 0 {
				v.daemonSet.state.trippedAt = noon.Add(-test.openFor).Format(time.RFC3339)
			}
			breaker, _ := v.breaker()
			assert.Equal(t, Breaker{Open: test.open, Automatic: test.open}, breaker)
			if test.recheck > 0 {
				assert.Equal(t, noon.Add(test.recheck), v.recheckAt)
			}
		})
	}
}

func TestRefreshTakesATenthOfTheNodes(t *testing.T) {
	thirty := strings.Repeat("h", 28)
	for nodes, due := range map[string]int{"h": 1, "hh": 1, "hp": 0, "h-": 0, "hd": 1, thirty + "hh": 3, thirty + "p-": 1} {
		v := cacheView(nodes)
		v.spec.Cache.RefreshInterval = time.Hour
		assert.Len(t, v.dueForRefresh(), due, nodes)
	}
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

func TestSurvivorsAreWarmPackedSpreadAndDearer(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		var groups []*nodePods
		var total, warm int
		size, warmZones := rapid.IntRange(1, 4).Draw(t, "size"), map[string]bool{}
		for range rapid.IntRange(2, 9).Draw(t, "nodes") {
			s := &nodePods{zone: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "zone"), warm: rapid.Bool().Draw(t, "warm")}
			for range size {
				s.pods = append(s.pods, &pod{deletionCost: rapid.IntRange(-2, 2).Draw(t, "cost")})
			}
			if s.warm {
				warm, warmZones[s.zone] = warm+size, true
			}
			groups, total = append(groups, s), total+size
		}
		count := rapid.IntRange(1, total-1).Draw(t, "count")
		keep, drop := chooseSurvivors(groups, count)
		require.Len(t, keep, count)
		require.Len(t, drop, total-count)

		var keptWarm, nodes int
		zones := map[string]bool{}
		for _, s := range groups {
			if s.warm && s.kept > 0 {
				keptWarm, nodes, zones[s.zone] = keptWarm+s.kept, nodes+1, true
			}
		}
		require.Equal(t, min(count, warm), keptWarm)
		require.Len(t, zones, min(count, len(warmZones)))
		require.Equal(t, max((keptWarm+size-1)/size, len(zones)), nodes)

		pods, cost := cheapestSeparation(slices.Clone(keep), slices.Clone(drop))
		for _, p := range pods {
			p.deletionCost = cost
		}
		for _, kept := range keep {
			for _, dropped := range drop {
				require.Greater(t, kept.deletionCost, dropped.deletionCost)
			}
		}
	})
}
