package provisioner

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/fit"
)

// A view is one pool as the caches show it at one instant. Apply and Status both work from it, so they agree.
type view struct {
	clock
	r       *Reconciler
	spec    Spec
	scope   *scope
	history *history
	node    func(name string) *cluster.Node // nil for a node that is not in the cluster

	// backend is nil for a pool with no placeholders.
	backend backend
	// main is the backend's object that holds the count. It is nil if it is missing, and may be foreign.
	main *object
	// The placeholders are in order of node and name, and leave out those being deleted.
	placeholders, guards, markers []*cluster.Pod
	cache                         *imageCache
	steps                         *warmupSteps
	// These two are worked out when they are first needed.
	tenant    fit.Tenant
	judgement *judgement
}

func (r *Reconciler) view(s *scope, spec Spec, now time.Time, h *history) *view {
	v := &view{clock: clock{now: now}, r: r, spec: spec, scope: s, history: h, node: r.cluster.Nodes.Get}
	if v.backend = spec.backend(); v.backend != nil {
		v.main = v.find(v.backend.objects(spec)[0])
	}
	pods := r.cluster.Pods.In(s.namespace).List(spec.Name)
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Name, b.Name)) })
	withRole := func(role string, wanted bool) []*cluster.Pod {
		return slices.DeleteFunc(slices.Clone(pods), func(p *cluster.Pod) bool {
			return !wanted || roleOf(p) != role || p.Namespace != spec.Namespace || p.DeletionTimestamp != nil || p.IsOverhead() && v.node(p.Node).IsVirtual()
		})
	}
	var daemonSet, warmupSet *object
	if spec.warmsUp() {
		warmupSet = v.find(spec.warmupID())
	}
	if spec.UsesDaemonSet() {
		daemonSet = v.find(spec.cacheID())
	}
	v.placeholders = withRole(RolePlaceholder, spec.runsPlaceholders() && !v.main.isForeign())
	v.guards, v.markers = withRole(RoleGuard, true), withRole(RoleMarker, true)
	v.steps = newWarmupSteps(v, warmupSet, withRole(RoleWarmup, spec.warmsUp() && !warmupSet.isForeign()))
	v.cache = newImageCache(v, daemonSet, withRole(RoleImageCache, spec.UsesDaemonSet() && !daemonSet.isForeign()))
	return v
}

func (v *view) find(id objectID) *object { return v.scope.find(v.spec.Name, id) }

// overdueAt is when a pod should have started.
func (v *view) overdueAt(p *cluster.Pod) time.Time {
	return p.CreationTimestamp.Add(v.spec.Cache.degradedAfter())
}

// A clock is the instant of one call. It notes when the call's answer would next change.
type clock struct {
	now time.Time
	// recheckAt is the earliest instant that was asked about and has not come, or zero.
	recheckAt time.Time
}

// reached reports whether an instant has come. If not, the pool is looked at again then.
func (c *clock) reached(instant time.Time) bool {
	if !instant.After(c.now) {
		return true
	}
	c.recheck(instant)
	return false
}

func (c *clock) recheck(at time.Time) {
	if c.recheckAt.IsZero() || at.Before(c.recheckAt) {
		c.recheckAt = at
	}
}

// lasted reports whether a period is under way, and began at least so long ago.
func (c *clock) lasted(since time.Time, length time.Duration) bool {
	return !since.IsZero() && c.reached(since.Add(length))
}

// A period remembers since when something has been true without a break.
type period struct {
	mu    sync.Mutex
	start time.Time
}

// since takes whether it is true now, and gives zero if it is not.
func (p *period) since(isTrue bool, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !isTrue {
		p.start = time.Time{}
	} else if p.start.IsZero() {
		p.start = now
	}
	return p.start
}

// A history is what a pool's objects cannot tell afterwards. It lasts as long as the process.
type history struct {
	preemptions atomic.Int64
	// launching is set until launchEnds.
	launching  atomic.Bool
	ownedBy    atomic.Pointer[metav1.OwnerReference]
	name, stem string
	// These four are guarded by the Reconciler's lock.
	namespace string
	// backend is "" for a pool with no placeholders.
	backend               Backend
	fillsNodes, hasSample bool

	shrink  shrinkProgress
	scaled  scaleEvents
	repairs repairs
	quota   quotaShare
	// yielding is the latest spec of a pool that can give way.
	yielding atomic.Pointer[Spec]
	// noNodes lasts while the image cache has no nodes, and noFit while none of the room serves the sample pod.
	noNodes, noFit period

	// observing is held throughout Status, which alone uses these two.
	observing  sync.Mutex
	timings    timings
	conditions []metav1.Condition

	mu sync.Mutex
	// resets are the latest two.
	resets [2]reset
	// marked has the cache pods that were labelled ready at the last Apply.
	marked map[types.UID]bool
	// Nodes that join between these two may have been bought for placeholders.
	launchBegan, launchEnds time.Time
}
