// Package giveway decides which placeholders must go, because they stand in the way of a pod that cannot remove them itself.
// It does no I/O and reads no clock.
package giveway

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/fit"
)

const (
	// chanceLasts covers a few rounds of any scheduler or autoscaler.
	chanceLasts = 30 * time.Second
	// A chance goes on for longer while the rest of a gang waits for new nodes, or the autoscaler has yet to remove the freed ones.
	longestForGang, longestForLimit = 5 * time.Minute, 15 * time.Minute
	// verdictWait is how long a gate or another scheduler gets to act unaided.
	verdictWait = 3 * time.Second
	// A shape whose chance came to nothing waits firstBackOff, and four times as long after each further one.
	firstBackOff, longestBackOff = 5 * time.Minute, 24 * time.Hour
	// A namespace whose pods fail in many shapes backs off as a whole, but never for long.
	namespaceExcused, longestNamespaceBackOff = 2, time.Hour
)

// A Cluster is what the Planner reads.
type Cluster interface {
	// Waiting gives the pods that want a node, without the placeholders.
	Waiting() []*cluster.Pod
	// Latest gives a pod as it is now, or nil if it has gone.
	Latest(*cluster.Pod) *cluster.Pod
	Nodes() []*cluster.Node
	Node(name string) *cluster.Node
	PodsOn(node string) []*cluster.Pod
	// Pools has those that can give way.
	Pools() []Pool
	// Refusal is the autoscaler's reason for launching no node for a pod, or "".
	Refusal(*cluster.Pod) string
}

// A Pool is what one pool holds.
type Pool struct {
	Name string
	// Placeholders are those that have a node.
	Placeholders []*cluster.Pod
	// FreeRoom counts, by node, the placeholders of a pool that has no pods.
	FreeRoom map[string]int
	// Slice is set if the pool wants a placeholder on every node.
	Slice *fit.Pod
}

// A Yield is what one pool has to do.
type Yield struct {
	// For are the pods that it gives way to. Unless there are none, its count is at most Keep, and the Victims go first.
	For     []*cluster.Pod
	Keep    int
	Victims map[types.UID]bool
	// Unhelped are the pods that still wait after their chance.
	Unhelped []*cluster.Pod
}

// A Planner remembers which pods have had their chance. The zero value is ready.
type Planner struct {
	chances map[types.UID]*chance
	// backOffs is keyed by kindOf, or by a namespace alone.
	backOffs map[kind]backOff
	last     map[string]Yield
}

type obstacle int

const (
	// inRoom: placeholders take room that the pod would fit in.
	inRoom obstacle = iota
	// atLimit: their nodes use up the autoscaler's limit.
	atLimit
	// bySlice: no new node has room for both the pod and a per-node slice.
	bySlice
)

// A chance is the time for which placeholders stay out of one pod's way.
type chance struct {
	pod             *cluster.Pod
	obstacle        obstacle
	nodes           []string
	pools           sets.Set[string]
	victims         sets.Set[types.UID]
	since, deadline time.Time
	// incomplete is set while others of its gang have no room, or a slice could take its new node first. Over is set once the deadline has passed.
	incomplete, over bool
}

func newChance(pod *cluster.Pod, why obstacle) *chance {
	return &chance{pod: pod, obstacle: why, pools: sets.New[string](), victims: sets.New[types.UID]()}
}

// Pods of one kind share a back-off. One team's pods say nothing of another's, nor a gated pod of what it will do without its gate.
type kind struct {
	namespace, shape      string
	gated, otherScheduler bool
}

func kindOf(pod *cluster.Pod) kind {
	return kind{pod.Namespace, pod.Fit.Key, pod.Gated, pod.OtherScheduler}
}

type backOff struct {
	failures  int
	at, until time.Time
}

// Plan gives each pool that is in some pod's way its part. Call it when pods, nodes or refusals change, and at recheck unless that is zero.
func (p *Planner) Plan(c Cluster, now time.Time) (yields map[string]Yield, recheck time.Time) {
	if p.chances == nil {
		p.chances, p.backOffs = map[types.UID]*chance{}, map[kind]backOff{}
	}
	soonest := func(at time.Time) {
		if at.After(now) && (recheck.IsZero() || at.Before(recheck)) {
			recheck = at
		}
	}
	p.settle(c, now)
	waiting := c.Waiting()
	if len(waiting) == 0 {
		p.last = nil
		return nil, recheck
	}
	// Those that have their chance come first, so that they keep their room.
	slices.SortFunc(waiting, func(a, b *cluster.Pod) int {
		return cmp.Or(p.rank(a)-p.rank(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	s := newSimulation(c)
	for _, pod := range waiting {
		if held := p.chances[pod.UID]; held != nil && !held.over {
			s.repeat(held)
			soonest(now.Add(time.Second))
		} else if due := p.dueAt(pod); due.After(now) {
			soonest(due)
		} else if found := s.find(pod, p.backOffs[kindOf(pod)].failures); found != nil {
			found.since, found.deadline, p.chances[pod.UID] = now, now.Add(chanceLasts), found
			soonest(now.Add(time.Second))
		}
	}
	p.last = p.yields(s, waiting)
	return p.last, recheck
}

func (p *Planner) rank(pod *cluster.Pod) int {
	if held := p.chances[pod.UID]; held != nil && !held.over {
		return 0
	}
	return 1
}

// dueAt is the earliest that a pod gets a chance.
func (p *Planner) dueAt(pod *cluster.Pod) time.Time {
	due := []time.Time{p.backOffs[kindOf(pod)].until, p.backOffs[kind{namespace: pod.Namespace}].until}
	if !pod.IsUnschedulable() && (pod.Gated || pod.OtherScheduler) {
		due = append(due, pod.CreationTimestamp.Add(verdictWait))
	}
	return slices.MaxFunc(due, time.Time.Compare)
}

// settle ends the chances that were taken or have run out.
func (p *Planner) settle(c Cluster, now time.Time) {
	// failed has how many failures of each pod's shape are excused.
	failed := map[*cluster.Pod]int{}
	for uid, held := range p.chances {
		switch latest := c.Latest(held.pod); {
		case latest.IsWaiting():
			if held.pod = latest; !held.over && !held.goesOn(c, now) {
				held.over, failed[latest] = true, 0
			}
			continue
		case latest == nil || latest.Node == "":
			if !held.over { // someone may just have cancelled it
				failed[held.pod] = 1
			}
		case !held.over || held.obstacle != inRoom: // a new node comes long after the chance that launched it
			delete(p.backOffs, kindOf(held.pod))
			delete(p.backOffs, kind{namespace: held.pod.Namespace})
		}
		delete(p.chances, uid)
	}
	for pod, excused := range failed {
		if p.fail(kindOf(pod), now, excused, longestBackOff) == 1 {
			p.fail(kind{namespace: pod.Namespace}, now, namespaceExcused, longestNamespaceBackOff)
		}
	}
	maps.DeleteFunc(p.backOffs, func(_ kind, b backOff) bool { return now.Sub(b.at) > 2*longestBackOff })
}

func (h *chance) goesOn(c Cluster, now time.Time) bool {
	longest := time.Duration(0)
	if h.incomplete {
		longest = longestForGang
	} else if h.obstacle == atLimit && slices.ContainsFunc(h.nodes, func(name string) bool { return c.Node(name) != nil }) {
		longest = longestForLimit
	}
	if now.Sub(h.since) < longest {
		h.deadline = now.Add(chanceLasts)
	}
	return h.deadline.After(now)
}

// fail counts the pods of one gang or batch as one failure, and gives the failures so far. The first few may be excused.
func (p *Planner) fail(key kind, now time.Time, excused int, longest time.Duration) int {
	b := p.backOffs[key]
	if now.Sub(b.at) >= chanceLasts/2 {
		b.failures, b.at = b.failures+1, now
	}
	if b.failures > excused {
		b.until = b.at.Add(min(firstBackOff<<(2*min(b.failures-excused-1, 8)), longest))
	}
	p.backOffs[key] = b
	return b.failures
}

func (p *Planner) yields(s *simulation, waiting []*cluster.Pod) map[string]Yield {
	yields := map[string]Yield{}
	for _, pod := range waiting {
		held := p.chances[pod.UID]
		if held == nil {
			continue
		}
		held.incomplete = held.obstacle == inRoom && pod.OtherScheduler && !pod.Gated && s.noRoom[classOf(pod)] ||
			held.obstacle == bySlice && (pod.NeverPreempts || pod.OtherScheduler)
		for name := range held.pools {
			y := yields[name]
			if held.over {
				y.Unhelped = append(y.Unhelped, pod)
			} else {
				y.For = append(y.For, pod)
			}
			yields[name] = y
		}
	}
	for _, pool := range s.pools {
		if y := yields[pool.Name]; len(y.For) > 0 {
			// A placeholder that came back now would take the room again.
			if y.Keep, y.Victims = s.left(pool); len(p.last[pool.Name].For) > 0 {
				y.Keep = min(y.Keep, p.last[pool.Name].Keep)
			}
			yields[pool.Name] = y
		}
	}
	return yields
}
