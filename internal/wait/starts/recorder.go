// Package starts follows real pods until they start. It gathers what wait.Classify needs, books each verdict, and keeps the latest.
package starts

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/internal/wait"
	"github.com/forewarm/forewarm/provisioner"
)

// Options connect a Recorder to the daemon.
type Options struct {
	Ledger *ledger.Ledger
	Stored *store.ColdStarts
	// Tallies is true while this replica is the one that exports the pools' metrics.
	Tallies func() bool
	Now     func() time.Time
}

// A Recorder runs on every replica, so that each can answer and any can lead. It is safe for concurrent use.
type Recorder struct {
	Options
	// reset is set when a watch has loaded, failed or recovered since the last Tick.
	reset atomic.Bool

	mu sync.Mutex
	// These two are nil when there is no cluster.
	reconciler *provisioner.Reconciler
	picture    *cluster.Picture
	// ready is set at the first Tick, when every pool is known.
	ready   bool
	pools   map[string]*pool
	pending map[types.UID]*pending
	// vacancies are by node, oldest first.
	vacancies map[string][]*vacancy
	// kept is how many cold starts each pool keeps.
	kept int
	// orphans is set while the list of a pool that has gone may still be stored.
	orphans bool
}

// pending is a real pod that has not started.
type pending struct {
	pod   *cluster.Pod
	watch *wait.Watch
	// came is when its wait began, or when this process first saw it.
	came time.Time
	// found has each pool that selects it, as the pod found it.
	found map[string]*wait.Pool
	// node is its node as it was at the binding, and giver the pool whose room it took there.
	node  *cluster.Node
	giver string
}

// New returns a Recorder that knows of no cluster until Connect.
func New(options Options) *Recorder {
	return &Recorder{
		Options: options, kept: mostKept, orphans: true,
		pools: map[string]*pool{}, pending: map[types.UID]*pending{}, vacancies: map[string][]*vacancy{},
	}
}

// Connect comes before the reconciler's Start.
func (r *Recorder) Connect(reconciler *provisioner.Reconciler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reconciler, r.picture = reconciler, reconciler.Cluster()
	r.picture.Listen(r)
}

// NodeChanged implements cluster.Listener.
func (*Recorder) NodeChanged(_, _ *cluster.Node) {}

// Reset implements cluster.Listener.
func (r *Recorder) Reset() { r.reset.Store(true) }

// PodChanged implements cluster.Listener.
func (r *Recorder) PodChanged(before, after *cluster.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.podChanged(before, after)
}

func (r *Recorder) podChanged(before, after *cluster.Pod) {
	if before != nil && after != nil && before.UID != after.UID {
		r.podChanged(before, nil)
		before = nil
	}
	pod := cmp.Or(after, before)
	// A placeholder that has lost a label is no longer any pool's afterwards.
	if held, holds := holdsRoom(before), holdsRoom(after); held && !holds {
		r.placeholderMoved(before, false)
	} else if holds && !held {
		r.placeholderMoved(after, true)
	}
	if !isReal(pod) || before != nil && !isPending(before) {
		return
	}
	w := r.follow(pod)
	if after != nil && isPending(after) {
		r.pending[pod.UID] = w
		return
	}
	delete(r.pending, pod.UID)
	if r.ready && !pod.Timeline.Overwritten {
		r.record(w)
	}
}

// resync makes up for the changes that a watch did not tell of, as when the daemon's rights changed.
func (r *Recorder) resync() {
	for _, w := range r.pending {
		if pods := r.picture.Pods.In(w.pod.Namespace); pods.Problem() == nil {
			r.podChanged(w.pod, pods.Get(w.pod.Namespace+"/"+w.pod.Name))
		}
	}
	for _, p := range r.pools {
		p.behind = p.Watched
	}
}

func isPending(pod *cluster.Pod) bool {
	return pod.Timeline.Started == 0 && !pod.Timeline.Overwritten && !pod.Finished() && pod.DeletionTimestamp == nil
}

func isReal(pod *cluster.Pod) bool {
	return !pod.IsOverhead() && !pod.LabelSet.Has(provisioner.LabelRole)
}

// follow notes what a new version of a pod shows, and its last would not.
func (r *Recorder) follow(pod *cluster.Pod) *pending {
	w, now := r.pending[pod.UID], r.Now()
	if w == nil {
		if w = (&pending{pod: pod, came: now}); !pod.Bound && (pod.Gated || !pod.Timeline.Edited) {
			w.watch = &wait.Watch{}
		}
	}
	before, first := w.pod, r.pending[pod.UID] == nil
	w.pod = pod
	if w.watch != nil {
		if before.Gated && !pod.Gated {
			w.came, w.watch.Ungated = now, now
		}
		w.watch.Unschedulable = w.watch.Unschedulable || pod.Unschedulable != nil && !pod.Gated && !before.Gated || pod.IsUnschedulable()
		w.watch.Blocked = w.watch.Blocked || pod.Timeline.Blocked()
	}
	// A pod that was made for a node, or that came while the watch was away, is bound at first sight.
	fresh := r.ready && now.Unix()-pod.Timeline.Created <= settling
	if r.ready && w.found == nil && !pod.Gated && (pod.Timeline.Started == 0 || fresh) {
		r.meet(w)
	}
	if pod.Bound && (!before.Bound || first && fresh) {
		w.node = r.picture.Nodes.Get(pod.Node)
		r.takeRoom(w, cmp.Or(before.Fit, pod.Fit))
	}
	return w
}

// meet puts a pod in the queue of each pool that selects it, and has not met it yet.
func (r *Recorder) meet(w *pending) {
	if w.found == nil {
		w.found = map[string]*wait.Pool{}
	}
	for name, p := range r.pools {
		if w.found[name] == nil && p.selects(w.pod) {
			w.found[name], p.queue = p.state(), append(p.queue, w)
			w.found[name].Seen = w.found[name].Seen && !w.pod.Bound
		}
	}
}

// ownerOf is nil if no pool selects the pod. Of several that do, it is the one whose nodes the pod runs on, and then the first by name.
func (r *Recorder) ownerOf(pod *cluster.Pod) (owner *pool) {
	node, ownsNode := r.picture.Nodes.Get(pod.Node), false
	for _, p := range r.pools {
		if !p.selects(pod) {
			continue
		}
		if owns := p.owns(node); owner == nil || owns && !ownsNode || owns == ownsNode && p.Name < owner.Name {
			owner, ownsNode = p, owns
		}
	}
	return owner
}

// verdict judges a pod as it is now. Its pool may be nil.
func (r *Recorder) verdict(w *pending, owner *pool) wait.Start {
	pod := w.pod
	facts := wait.Facts{
		Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), Timeline: pod.Timeline, Watch: w.watch, TookRoom: w.giver != "",
		HadImage: func(image string) bool {
			return w.node.HasImage(image) || slices.ContainsFunc(r.picture.Pods.At(pod.Node), func(other *cluster.Pod) bool {
				return other.UID != pod.UID && other.Timeline.Started != 0 && other.Timeline.Started <= pod.Timeline.Bound && other.Timeline.Uses(image)
			})
		},
	}
	if pod.Bound {
		facts.Node = pod.Node
		if node := cmp.Or(w.node, r.picture.Nodes.Get(pod.Node)); node != nil {
			facts.NodeCreated, facts.NodeReady = node.CreationTimestamp.Time, node.ReadyAt
		}
	}
	if owner != nil {
		facts.Pool = cmp.Or(w.found[owner.Name], &wait.Pool{Name: owner.Name, Images: owner.images()})
	}
	return wait.Classify(facts, r.Now())
}

// record books a pod that has started. One that ended while it waited is no start, and is only listed.
func (r *Recorder) record(w *pending) {
	owner := r.ownerOf(w.pod)
	if owner == nil && w.giver == "" {
		return
	}
	start := r.verdict(w, owner)
	if start.Kind == wait.Waiting {
		if owner != nil && start.Cause != "" && w.found != nil {
			owner.list(start.Abandoned(), r.kept)
		}
		return
	}
	giver, tallies := r.pools[w.giver], r.Tallies()
	book := func(p *pool) bool {
		own, saved := p == owner, p == giver && start.Saved
		isNew := r.Ledger.Count(p.Name, start, own, saved)
		if isNew && tallies {
			p.tally.add(start, own, saved)
		}
		return isNew
	}
	// A follower may hear of a start from the leader's ledger first.
	if owner != nil && (book(owner) || w.found != nil) {
		owner.list(start, r.kept)
	}
	if giver != nil && giver != owner && start.Saved {
		book(giver)
	}
}

// TickEvery is how often to call Tick.
const TickEvery = 250 * time.Millisecond

// Tick notes how each pool stands for the pods that wait, and books the starts that came before a pool was known.
// The first call comes once every pool has been observed.
func (r *Recorder) Tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.picture == nil {
		return
	}
	if r.ready = true; r.reset.Swap(false) {
		r.resync()
	}
	var behind []*pool
	now, listing, loading := r.Now(), 0, false
	for _, p := range r.pools {
		r.updateQueue(p, now)
		if listing, loading = listing+min(1, len(p.cold)+len(p.warm)), loading || p.Loading; p.behind {
			behind = append(behind, p)
		}
	}
	r.kept = min(mostKept, max(leastKept, keptInAll/max(1, listing)))
	maps.DeleteFunc(r.vacancies, func(_ string, left []*vacancy) bool { return len(left) == 0 || left[len(left)-1].expired(now) })
	// A pool whose pods are still loading may be the one that a pod belongs to.
	if len(behind) == 0 || loading {
		return
	}
	for _, w := range slices.SortedFunc(maps.Values(r.pending), func(a, b *pending) int { return cmp.Compare(a.pod.Timeline.Created, b.pod.Timeline.Created) }) {
		if !w.pod.Gated {
			r.meet(w)
		}
	}
	for _, p := range behind {
		r.catchUp(p)
	}
}

// catchUp books a pool's pods that started while it was not watched. A ReplicaSet replaces a placeholder at once,
// so one that was made as such a pod was being bound shows that the pod took room.
func (r *Recorder) catchUp(p *pool) {
	p.behind = false
	var missed []*cluster.Pod
	for _, pod := range r.picture.Pods.Matching(p.Config.SelectedNamespaces(), p.Config.PodSelector) {
		if at := pod.Timeline.Started; at != 0 && isReal(pod) && r.pending[pod.UID] == nil &&
			!r.Ledger.Counted(p.Name, string(pod.UID), time.Unix(at, 0)) && r.ownerOf(pod) == p {
			missed = append(missed, pod)
		}
	}
	slices.SortFunc(missed, func(a, b *cluster.Pod) int { return cmp.Compare(a.Timeline.Bound, b.Timeline.Bound) })
	held, left := slices.Clone(p.Held), map[string]float64{}
	for _, pod := range missed {
		w := &pending{pod: pod}
		if start := r.verdict(w, p); p.Config.Spec.Backend.Traits().RunsPods && (start.Cause == "" || start.Cause == wait.Image) {
			replaced := func(h provisioner.Spare) bool {
				return pod.Timeline.Created <= h.Created.Unix() && h.Created.Unix() <= pod.Timeline.Bound+1
			}
			if i := slices.IndexFunc(held, replaced); i >= 0 && left[pod.Node] <= rounding {
				held, left[pod.Node] = slices.Delete(held, i, i+1), 1
			}
			if left[pod.Node] > rounding {
				w.giver = p.Name
				left[pod.Node] -= cmp.Or(p.worth(pod.Fit, nil), 1)
			}
		}
		r.record(w)
	}
}
