package provisioner

import (
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A history is what a pool's objects cannot tell afterwards. It lasts as long as the process.
type history struct {
	preemptions atomic.Int64
	stem        string
	// These three are guarded by the Reconciler's lock.
	namespace string
	// backend is "" for a pool with no placeholders.
	backend    Backend
	fillsNodes bool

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
