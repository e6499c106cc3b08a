package provisioner

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A history is what a pool's objects cannot tell afterwards. It lasts as long as the process.
type history struct {
	preemptions atomic.Int64
	stem        string
	// These two are guarded by the Reconciler's lock.
	namespace  string
	usesBuffer bool

	timings timings
	shrink  shrinkProgress
	scaled  scaleEvents
	// noNodes lasts while the image cache has no nodes.
	noNodes period

	mu sync.Mutex
	// resets are the latest two.
	resets     [2]reset
	conditions []metav1.Condition
	// marked has the cache pods that were labelled ready at the last Apply.
	marked map[types.UID]bool
}

// date gives each condition that the cluster does not date the time at which this process first saw it.
func (h *history) date(conditions []metav1.Condition, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range conditions {
		if !conditions[i].LastTransitionTime.IsZero() {
			continue
		}
		conditions[i].LastTransitionTime = metav1.NewTime(now)
		if earlier := meta.FindStatusCondition(h.conditions, conditions[i].Type); earlier != nil {
			conditions[i].LastTransitionTime = earlier.LastTransitionTime
		}
	}
	h.conditions = slices.Clone(conditions)
}
