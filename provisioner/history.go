package provisioner

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A history is what a pool's objects cannot tell afterwards. It lasts as long as the process.
type history struct {
	mu         sync.Mutex
	conditions []metav1.Condition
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
