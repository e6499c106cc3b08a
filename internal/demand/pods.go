package demand

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/provisioner"
)

// mostUnread bounds the memory of a frozen pool, whose changes nobody reads.
const mostUnread = 20_000

// Starts says whether the starts of a pool's real pods can be counted.
type Starts struct {
	// Watched is set while none can be missed, and Loading until that is known.
	Watched, Loading bool
}

// Pods follows each pool's real pods in the picture of the cluster.
type Pods struct {
	changed func(pool string)
	// reconciler is nil when there is no cluster.
	reconciler *provisioner.Reconciler

	mu    sync.Mutex
	pools map[string]*poolPods
}

// poolPods is what is followed for one pool.
type poolPods struct {
	// own is the pool's podSelector, or nil.
	own     labels.Selector
	tally   *podTally
	waiting waitingPods
	// recent are the latest pods that it selects, oldest first. They stay after they have left the cluster.
	recent []*cluster.Pod
	// recentLoaded is set once the pods that exist have been added.
	recentLoaded bool
}

// NewPods knows of no cluster until Connect.
func NewPods(changed func(pool string)) *Pods {
	return &Pods{changed: changed, pools: map[string]*poolPods{}}
}

// Connect comes before the reconciler's Start and the first observe, if there is a cluster.
func (p *Pods) Connect(reconciler *provisioner.Reconciler) {
	p.reconciler = reconciler
	reconciler.Cluster().Listen(p)
}

// follow is nil for a pool that selects no pods. The caller holds mu.
func (p *Pods) follow(needs Needs) *poolPods {
	name, own := needs.Pool.Name, needs.Pool.PodSelector
	if own == nil && len(needs.Pods) == 0 {
		delete(p.pools, name)
		p.reconciler.Cluster().Pods.Want(name)
		return nil
	}
	namespaces := needs.Pool.SelectedNamespaces()
	p.reconciler.Cluster().Pods.Want(name, namespaces...)
	pool := p.pools[name]
	if pool == nil || !slices.Equal(pool.tally.namespaces, namespaces) || !reflect.DeepEqual(pool.own, own) {
		pool = &poolPods{own: own}
		p.pools[name] = pool
	}
	if of := talliedOf(needs, namespaces); pool.tally == nil || !reflect.DeepEqual(pool.tally.tallied, of) {
		pool.tally = &podTally{tallied: of}
	}
	return pool
}

// observe counts each selector's pods in placeholders' worth.
func (p *Pods) observe(needs Needs, now time.Time, into *Observations) {
	into.fail(condition.PodsFailing, "real pods", needs.podsProblem)
	if p.reconciler == nil {
		if len(needs.Pods) > 0 {
			into.fail(condition.PodsFailing, "real pods", ErrNoCluster)
		}
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	pool := p.follow(needs)
	if pool == nil {
		return
	}
	if err := p.reconciler.Cluster().Pods.Problem(pool.tally.namespaces...); err != nil {
		into.Starts.Loading = errors.Is(err, watch.ErrLoading)
		reportUnseen(needs, err, into)
		return
	}
	// Nodes that cannot be read leave each pod to count by its size. The pool's status says why they cannot.
	roomProblem := p.reconciler.RoomProblem(needs.Pool.Spec)
	pool.tally.update(p.reconciler, needs.Pool.Spec, roomProblem == nil)
	if len(pool.tally.places) == 0 || !errors.Is(roomProblem, watch.ErrLoading) {
		into.Pods, into.PodGroups = pool.tally.counts(), pool.tally.groups()
	}
	if pool.own != nil {
		into.Starts.Watched = true
		pool.readRecent(p.reconciler.Cluster(), into)
	}
	p.readWaiting(pool, needs.Pool.Spec, now, into)
}

// reportUnseen says what follows for a pool whose pods cannot be read.
func reportUnseen(needs Needs, err error, into *Observations) {
	forbidden := apierrors.IsForbidden(err)
	// A pool may name its pods and have none that wait on the hard affinity. A missing right then holds up no count.
	waitsMatter := servesWaitingPods(needs) && (!forbidden || into.Workload != nil && into.Workload.HardAffinity)
	if waitsMatter {
		into.propose(waitingReading, false)
	}
	switch {
	case len(needs.Pods) > 0:
		into.fail(condition.PodsFailing, "real pods", err)
	case waitsMatter:
		into.fail(condition.PodsFailing, "waiting pods", err)
	case forbidden:
		into.fail(condition.PodsNotWatched, "real pods", err)
	}
}

// PodChanged implements cluster.Listener.
func (p *Pods) PodChanged(before, after *cluster.Pod) {
	p.tell(func(pool *poolPods) bool {
		left, came := pool.tally.notePod(before), pool.tally.notePod(after)
		return pool.noteRecent(after) || left || came
	})
}

// NodeChanged implements cluster.Listener.
func (p *Pods) NodeChanged(before, after *cluster.Node) {
	p.tell(func(pool *poolPods) bool { return pool.tally.noteNode(cmp.Or(after, before).Name) })
}

// Reset implements cluster.Listener.
func (p *Pods) Reset() {
	p.tell(func(pool *poolPods) bool {
		pool.tally.forget()
		pool.recentLoaded = false
		return true
	})
}

// tell announces the pools that some news concerns.
func (p *Pods) tell(concerns func(*poolPods) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, pool := range p.pools {
		if concerns(pool) {
			p.changed(name)
		}
	}
}

// observeNodes adds what a pool takes from its nodes. The reconciler does the watching, and must not hear of a pool that has stopped.
func (p *Pods) observeNodes(needs Needs, now time.Time, into *Observations) {
	spec := needs.Pool.Spec
	if p.reconciler == nil || spec.Name == "" {
		return
	}
	into.Caps, into.CapsChangeAt = p.reconciler.Caps(spec, now)
	if spec.FillNode {
		// With the size that is known, a node counts only once its GPUs have appeared.
		into.NodeRoom = new(p.reconciler.NodeRoom(spec, now))
	}
	if spec.Backend.Traits().WholeNodes {
		// Busy nodes stand in for the real pods, so that a floor is a least number of nodes.
		if busy, known := p.reconciler.BusyNodes(spec); known {
			into.Pods = map[string]PodCount{"": {All: busy}}
		}
	}
}
