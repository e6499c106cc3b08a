package provisioner

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	keptWarmUps = 20
	// cachePodSlack is how long after a node's first placeholder its first cache pod may appear. A later one is a replacement.
	cachePodSlack = 30 * time.Second
)

// A history is what a pool's objects cannot tell afterwards. It lasts as long as the process.
type history struct {
	preemptions atomic.Int64
	stem        string

	mu      sync.Mutex
	warmUps []warmUp // oldest first
	// shortSince is when a buffer began to lack room, or zero.
	shortSince time.Time
	// emptySince is when the cache was first seen with no nodes, or zero while it has some.
	emptySince time.Time
	conditions []metav1.Condition
	// marked has the cache pods that were labelled ready at the last Apply.
	marked map[types.UID]bool
}

// date gives each condition the time at which this process first saw it.
func (h *history) date(conditions []metav1.Condition, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range conditions {
		conditions[i].LastTransitionTime = metav1.NewTime(now)
		if earlier := meta.FindStatusCondition(h.conditions, conditions[i].Type); earlier != nil {
			conditions[i].LastTransitionTime = earlier.LastTransitionTime
		}
	}
	h.conditions = slices.Clone(conditions)
}

// A warmUp is one new node's way from being needed to being warm.
type warmUp struct {
	node         string
	needed, warm time.Time
}

// placeholderWarmUps reads the nodes that were launched for the present placeholders off their timestamps,
// so a restarted process gets the same figures.
func (v *view) placeholderWarmUps() []warmUp {
	var warmUps []warmUp
	for _, p := range v.placeholders {
		if n := v.node(p.node); n == nil || !n.CreationTimestamp.After(p.CreationTimestamp.Time) || !v.warm(p) {
			continue
		}
		warm := p.startedAt()
		if holder := v.cache.holders[p.node]; holder != nil && !v.cache.holds(p) {
			if pulled := holder.startedAt(); pulled.IsZero() || holder.CreationTimestamp.After(warm.Add(cachePodSlack)) {
				continue
			} else if pulled.After(warm) {
				warm = pulled
			}
		}
		if warm.After(p.CreationTimestamp.Time) {
			warmUps = append(warmUps, warmUp{node: p.node, needed: p.CreationTimestamp.Time, warm: warm})
		}
	}
	slices.SortStableFunc(warmUps, func(a, b warmUp) int { return a.needed.Compare(b.needed) })
	return warmUps
}

// roomWarmUps times the nodes that came while a buffer lacked room, since it has no pods to go by.
func (h *history) roomWarmUps(room map[*node]int, short bool, now time.Time) []warmUp {
	h.mu.Lock()
	defer h.mu.Unlock()
	var warmUps []warmUp
	for n := range room {
		if !h.shortSince.IsZero() && n.CreationTimestamp.After(h.shortSince) {
			warmUps = append(warmUps, warmUp{node: n.Name, needed: h.shortSince, warm: now})
		}
	}
	if !short {
		h.shortSince = time.Time{}
	} else if h.shortSince.IsZero() {
		h.shortSince = now
	}
	return warmUps
}

// timeToWarm adds the nodes that it has not seen, and sums up the latest.
func (h *history) timeToWarm(observed []warmUp) *TimeToWarm {
	h.mu.Lock()
	defer h.mu.Unlock()
	seen := map[string]bool{}
	for _, w := range h.warmUps {
		seen[w.node] = true
	}
	for _, w := range observed {
		if !seen[w.node] {
			seen[w.node] = true
			h.warmUps = append(h.warmUps, w)
		}
	}
	if len(h.warmUps) == 0 {
		return nil
	}
	slices.SortStableFunc(h.warmUps, func(a, b warmUp) int { return a.warm.Compare(b.warm) })
	h.warmUps = slices.Delete(h.warmUps, 0, max(len(h.warmUps)-keptWarmUps, 0))

	seconds := make([]float64, len(h.warmUps))
	for i, w := range h.warmUps {
		seconds[i] = math.Ceil(w.warm.Sub(w.needed).Seconds())
	}
	slices.Sort(seconds)
	percentile := func(p int) float64 { return seconds[(len(seconds)*p+99)/100-1] }
	return &TimeToWarm{Seconds: percentile(90), MedianSeconds: percentile(50), Samples: len(seconds)}
}
