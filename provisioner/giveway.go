package provisioner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/giveway"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
)

// planEvery is the least time between two looks at the waiting pods, which also gathers a gang.
const planEvery = 100 * time.Millisecond

// givingWay is the latest plan. It is one for all pools, since several may be in one pod's way, and only one need go.
type givingWay struct {
	// due holds a token while something has changed since the plan was made.
	due    chan struct{}
	yields atomic.Pointer[map[string]giveway.Yield]
}

func (g *givingWay) planAgain() {
	select {
	case g.due <- struct{}{}:
	default:
	}
}

func (g *givingWay) of(pool string) giveway.Yield { return ptr.Deref(g.yields.Load(), nil)[pool] }

// runGivingWay takes at most a tenth of a core, however many pods wait.
func (r *Reconciler) runGivingWay(ctx context.Context) {
	var planner giveway.Planner
	g, timer := &r.givingWay, time.AfterFunc(time.Hour, r.givingWay.planAgain)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.due:
		}
		began := time.Now()
		yields, recheck := planner.Plan(plannersView{r}, began)
		if !recheck.IsZero() {
			timer.Reset(time.Until(recheck))
		}
		before := ptr.Deref(g.yields.Swap(&yields), nil)
		for _, pool := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(yields))) {
			if a, b := before[pool], yields[pool]; a.Keep != b.Keep || !maps.Equal(a.Victims, b.Victims) || !slices.Equal(a.For, b.For) || !slices.Equal(a.Unhelped, b.Unhelped) {
				r.wake(pool)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(planEvery, 9*time.Since(began))):
		}
	}
}

// plannersView is the Reconciler as a giveway.Cluster.
type plannersView struct{ *Reconciler }

func (r plannersView) Nodes() []*cluster.Node            { return r.cluster.Nodes.All() }
func (r plannersView) Node(name string) *cluster.Node    { return r.cluster.Nodes.Get(name) }
func (r plannersView) PodsOn(node string) []*cluster.Pod { return r.cluster.Pods.At(node) }

func (r plannersView) Waiting() []*cluster.Pod {
	// The placeholders of another installation are worth no more than this one's.
	return slices.DeleteFunc(r.cluster.Pods.Waiting(), func(p *cluster.Pod) bool { return roleOf(p) == RolePlaceholder })
}

func (r plannersView) Latest(p *cluster.Pod) *cluster.Pod {
	if latest := r.cluster.Pods.In(p.Namespace).Get(p.Namespace + "/" + p.Name); latest != nil && latest.UID == p.UID {
		return latest
	}
	return nil
}

func (r plannersView) Pools() (pools []giveway.Pool) {
	r.mu.Lock()
	specs := make([]*Spec, 0, len(r.known))
	for _, h := range r.known {
		if spec := h.yielding.Load(); spec != nil {
			specs = append(specs, spec)
		}
	}
	r.mu.Unlock()
	for _, spec := range specs {
		pool := giveway.Pool{Name: spec.Name, FreeRoom: map[string]int{}}
		pool.Placeholders = slices.DeleteFunc(r.cluster.Pods.In(spec.Namespace).List(spec.Name), func(p *cluster.Pod) bool {
			return !isPlaceholder(p) || !p.Bound || p.Namespace != spec.Namespace
		})
		for node, room := range r.buffered.of(spec.Name) {
			pool.FreeRoom[node] = fit.Count(fit.AmountsOf(spec.Requests), room)
		}
		if spec.Backend.Traits().OnEveryNode {
			if count, _ := r.Count(spec.Name); count > 0 || len(r.givingWay.of(spec.Name).For) > 0 {
				pool.Slice = new(spec.Placeholder())
			}
		}
		pools = append(pools, pool)
	}
	return pools
}

// A Cap is a bound on a pool's count that keeps it out of real pods' way.
type Cap struct {
	By    string
	Count int
}

// Caps is for a pool whose count is decided afresh. Only such a pool gives way, since no other could rise again.
func (r *Reconciler) Caps(spec Spec, now time.Time) (caps []Cap, recheckAt time.Time) {
	h, at := r.track(spec), clock{now: now}
	if !spec.NeedsShape() {
		h.yielding.Store(nil)
		return nil, time.Time{}
	}
	if h.yielding.Swap(&spec) == nil {
		r.givingWay.planAgain()
	}
	if y := r.givingWay.of(spec.Name); len(y.For) > 0 {
		caps = append(caps, Cap{"giving way to waiting pods", y.Keep})
	}
	return append(caps, r.quotaCaps(spec, h, &at)...), at.recheckAt
}

func (v *view) reportGivingWay(status *Status) {
	y := v.r.givingWay.of(v.spec.Name)
	if len(y.For) > 0 {
		status.raise(condition.GivingWay, fmt.Sprintf("The pool keeps at most %d placeholders, to make way for %s.", y.Keep, v.name(y.For...)))
	}
	if len(y.Unhelped) > 0 {
		status.raise(condition.PodsBlocked, fmt.Sprintf("The pool made way for %s, to no avail, and has taken its room back.", v.name(y.Unhelped...)))
	}
	allPods := v.r.cluster.Pods.Problem(metav1.NamespaceAll)
	if v.r.cluster.Pods.IsNarrow() && v.spec.runsPlaceholders() && status.DesiredPods > 0 {
		status.raise(condition.OtherPodsNotWatched, "The daemon reads the pods of some namespaces only.")
	}
	if allPods != nil || !v.spec.UsesDaemonSet() {
		return
	}
	for _, e := range v.r.eventCache(metav1.NamespaceAll, driftFields).List(aboutDrift) {
		if v.cache.holders[e.node] != nil && !v.reached(e.at.Add(driftShown)) {
			status.raise(condition.DriftBlocked, "Karpenter cannot replace node "+e.node+", because pods there require a pod affinity.")
			return
		}
	}
}
