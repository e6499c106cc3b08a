package provisioner

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func TestTheAutomaticBreakerClosesAfterAWhileWithNoNodes(t *testing.T) {
	f := newFixture(t)
	kube.SetImage(f.image("bad"), testcluster.Image{Failure: "not found"})
	f.target.Spec.DisablePlaceholders = true
	cache := &f.target.Spec.Cache
	cache.Images, cache.AutoBreakerPercent = []string{f.image("bad")}, 50
	f.skew = time.Hour
	for range 2 { // the second node starts the wait afresh
		node := f.addNode("")
		f.until(func(c *assert.CollectT, s Status) {
			assert.Equal(c, []int{1, 1, 0, 1, 0}, cacheFigures(s))
			assert.Len(c, f.events.Events, 1, "the opening is stored")
		})
		f.skew += 9 * time.Minute
		require.NoError(t, kube.RemoveNode(t.Context(), node))
		status := f.until(func(c *assert.CollectT, s Status) { assert.NotZero(c, s.RecheckAt) })
		assert.WithinDuration(t, f.now().Add(10*time.Minute), status.RecheckAt, testcluster.Timeout)
		f.skew += 7 * time.Minute
		f.apply()
		require.True(t, f.status().Breaker.Open)
	}

	f.skew += 3 * time.Minute
	f.until(func(c *assert.CollectT, s Status) {
		assert.False(c, s.Breaker.Open)
		live := f.scopeOf(f.namespace).find("web", f.target.Spec.cacheID())
		assert.True(c, live.templateSeen && !live.breakerOpen)
	})
	events := f.takeEvents()
	require.Len(t, events, 2)
	assert.Contains(t, events[1], "CircuitBreakerClosed")

	f.skew = 0
	f.addNode("")
	f.eventually(func(c *assert.CollectT) { assert.Equal(c, []int{1, 0, 1, 0, 0}, cacheFigures(f.status())) })
}

// cacheView has a node for each letter: its cache pod holds the image (h), is pending (p), is degraded (d) or is missing (-).
func cacheView(nodes string) *imageCache {
	v := &view{spec: Spec{Cache: ImageCache{Images: []string{"shop"}}}, clock: clock{now: noon}, history: &history{}, node: func(string) *cluster.Node { return &cluster.Node{Usable: true} }}
	var pods []*cluster.Pod
	for i, state := range nodes {
		age := map[rune]time.Duration{'h': 2 * time.Hour, 'p': time.Minute, 'd': 10 * time.Minute}[state]
		if state != '-' {
			pods = append(pods, &cluster.Pod{
				ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(noon.Add(-age))}, Node: fmt.Sprint(i),
				Own: &cluster.Own{Containers: []cluster.Container{{Name: cachedImage{reference: "shop"}.container(), Pulled: state == 'h'}}},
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
