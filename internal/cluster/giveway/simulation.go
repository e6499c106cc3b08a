package giveway

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/fit"
)

// A simulation places the waiting pods one after another, and notes the placeholders that have to go for them.
type simulation struct {
	Cluster
	pools []Pool
	// held names, in order, the nodes on which pools hold room.
	held         []string
	placeholders map[types.UID]bool
	// topPriority is the highest of any placeholder's.
	topPriority int32
	rooms       map[string]*room
	victims     map[types.UID]bool
	// freed counts, by pool, the free room that is given up.
	freed map[string]int
	// noRoom has the classes for which no node is left, and unvisited the nodes that may still have free room for each.
	noRoom    map[class]bool
	unvisited map[class][]*cluster.Node
	// noNodes has the shapes and limits for which no node is left to give up.
	noNodes map[[2]string]bool
}

// Pods of one class fare alike.
type class struct {
	shape                         *fit.Pod
	node                          string
	priority                      int32
	gated, never, other, affinity bool
}

func classOf(pod *cluster.Pod) class {
	return class{pod.Fit, pod.Node, pod.Priority, pod.Gated, pod.NeverPreempts, pod.OtherScheduler, pod.PodAffinity != nil}
}

// A room is one node as the simulation has left it.
type room struct {
	node                 *cluster.Node
	free                 fit.Amounts
	placeholders, others []*cluster.Pod
	// taken is set if it runs a real pod, has been promised to one, or is being given up.
	taken bool
}

func newSimulation(c Cluster) *simulation {
	s := &simulation{
		Cluster: c, pools: c.Pools(), placeholders: map[types.UID]bool{}, topPriority: -1 << 31, rooms: map[string]*room{},
		victims: map[types.UID]bool{}, freed: map[string]int{}, noRoom: map[class]bool{}, noNodes: map[[2]string]bool{}, unvisited: map[class][]*cluster.Node{},
	}
	for _, pool := range s.pools {
		for _, p := range pool.Placeholders {
			s.held, s.placeholders[p.UID], s.topPriority = append(s.held, p.Node), true, max(s.topPriority, p.Priority)
		}
		s.held = slices.AppendSeq(s.held, maps.Keys(pool.FreeRoom))
	}
	slices.Sort(s.held)
	s.held = slices.Compact(s.held)
	return s
}

func (s *simulation) room(name string) *room {
	if s.rooms[name] != nil {
		return s.rooms[name]
	}
	r := &room{node: s.Node(name)}
	if s.rooms[name] = r; r.node == nil {
		return r
	}
	for _, p := range s.PodsOn(name) {
		switch {
		case !p.Occupies() || p.Own != nil && p.DeletionTimestamp != nil:
		case s.placeholders[p.UID]:
			r.placeholders = append(r.placeholders, p)
		default:
			r.others, r.taken = append(r.others, p), r.taken || p.Own == nil && !p.IsOverhead()
		}
	}
	slices.SortFunc(r.placeholders, func(a, b *cluster.Pod) int { return cmp.Compare(a.UID, b.UID) })
	r.free = cluster.FreeBeside(r.node, slices.Concat(r.placeholders, r.others))
	return r
}

// victimsFor gives the placeholders that keep a pod off the node. It reports false if the pod would not fit without any of them either.
// With needsDevice, one of them has to hold a claimed device, which no node's room shows.
func (r *room) victimsFor(pod *cluster.Pod, needsDevice bool) (victims []*cluster.Pod, fits bool) {
	clashes := func(other *cluster.Pod) bool { return pod.Tenant().Clash(other.Tenant()) != "" }
	if !r.node.Takes(*pod.Fit) || slices.ContainsFunc(r.others, clashes) || !r.attracts(pod) {
		return nil, false
	}
	free, rest := r.free, []*cluster.Pod{}
	for _, p := range r.placeholders {
		if clashes(p) || needsDevice && p.Fit.Shape.Devices {
			victims, free, needsDevice = append(victims, p), fit.Freed(free, p.Requests), needsDevice && !p.Fit.Shape.Devices
		} else {
			rest = append(rest, p)
		}
	}
	for ; pod.Fit.Count(free) == 0 && len(rest) > 0; rest = rest[1:] {
		victims, free = append(victims, rest[0]), fit.Freed(free, rest[0].Requests)
	}
	return victims, pod.Fit.Count(free) > 0 && !needsDevice
}

// attracts reports whether the node has the pods that a pod must be beside, such as a ready cache pod.
func (r *room) attracts(pod *cluster.Pod) bool {
	return pod.PodAffinity == nil || !slices.ContainsFunc(pod.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return term.TopologyKey == corev1.LabelHostname && err == nil && !selector.Matches(pod.LabelSet) &&
			!slices.ContainsFunc(r.others, func(other *cluster.Pod) bool { return selector.Matches(other.LabelSet) })
	})
}

// remove takes placeholders off a node for a chance, which may be nil if there are none.
func (s *simulation) remove(r *room, victims []*cluster.Pod, h *chance) {
	for _, p := range victims {
		s.victims[p.UID], r.free = true, fit.Freed(r.free, p.Requests)
		h.pools.Insert(p.Pool)
		h.victims.Insert(p.UID)
	}
	r.placeholders, r.taken = slices.DeleteFunc(slices.Clone(r.placeholders), func(p *cluster.Pod) bool { return s.victims[p.UID] }), true
}

// giveUp leaves a node with nothing that keeps it. A slice goes with its node.
func (s *simulation) giveUp(r *room, h *chance) {
	s.remove(r, slices.DeleteFunc(slices.Clone(r.placeholders), (*cluster.Pod).IsOverhead), h)
}

func (s *simulation) place(pod *cluster.Pod, r *room, victims []*cluster.Pod, h *chance) {
	s.remove(r, victims, h)
	r.free, r.others = fit.Free(r.free, pod.Requests), append(r.others, pod)
}

// repeat keeps the nodes of a chance clear.
func (s *simulation) repeat(h *chance) {
	for _, name := range h.nodes {
		r := s.room(name)
		s.remove(r, slices.DeleteFunc(slices.Clone(r.placeholders), func(p *cluster.Pod) bool { return !h.victims.Has(p.UID) }), h)
		if h.obstacle == atLimit {
			s.giveUp(r, h)
		} else if victims, fits := r.victimsFor(h.pod, false); fits {
			s.place(h.pod, r, victims, h)
		}
	}
}

// find gives nil if no placeholder is in a pod's way. Failures are those of its shape so far.
func (s *simulation) find(pod *cluster.Pod, failures int) *chance {
	var refusal string
	if pod.IsUnschedulable() && pod.Node == "" {
		refusal = s.Refusal(pod)
	}
	usual := !pod.Gated && !pod.OtherScheduler
	if usual && (!pod.IsUnschedulable() || refusal == "" && pod.Priority > s.topPriority && preempts(pod, nil, nil)) {
		return nil
	}
	if !usual && s.takesFreeRoom(pod) {
		return nil
	}
	if h, hasRoom := s.findRoom(pod); hasRoom || refusal == "" || !new(room).attracts(pod) { // no new node has the pods that it needs
		return h
	}
	// Karpenter gives a reason for each NodePool.
	limits := slices.DeleteFunc(strings.Split(refusal, "; "), func(reason string) bool { return !limitWords.MatchString(reason) })
	if h := s.findNodes(pod, limits, failures); h != nil || len(limits) > strings.Count(refusal, "; ") {
		return h
	}
	return s.findSlices(pod)
}

// preempts reports whether the scheduler removes these victims by itself. Preemption frees no device that a DRA driver serves.
func preempts(pod *cluster.Pod, victims []*cluster.Pod, allocatable fit.Amounts) bool {
	return !pod.Gated && !pod.OtherScheduler && !pod.NeverPreempts && !pod.Fit.Shape.Devices &&
		!slices.ContainsFunc(victims, func(p *cluster.Pod) bool { return p.Priority >= pod.Priority }) &&
		!slices.ContainsFunc(pod.Requests, func(a fit.Amount) bool { return fit.IsExtended(a.Name) && !allocatable.Has(a.Name) })
}

// takesFreeRoom is for a pod that may be waiting for something else, such as its queue's quota.
func (s *simulation) takesFreeRoom(pod *cluster.Pod) bool {
	if pod.Node != "" || pod.Fit.Shape.Devices {
		return false
	}
	class := classOf(pod)
	nodes, begun := s.unvisited[class]
	if !begun {
		nodes = s.Nodes()
	}
	defer func() { s.unvisited[class] = nodes }()
	for ; len(nodes) > 0; nodes = nodes[1:] {
		if !nodes[0].Takes(*pod.Fit) {
			continue
		}
		r := s.room(nodes[0].Name)
		if victims, fits := r.victimsFor(pod, false); fits && len(victims) == 0 {
			s.place(pod, r, nil, nil)
			return true
		}
	}
	return false
}

// findRoom takes the node that costs the fewest placeholders. A pod with a volume gets one in each zone, since its own is not known.
// The chance is nil if the pod gets that room without help.
func (s *simulation) findRoom(pod *cluster.Pod) (h *chance, hasRoom bool) {
	type option struct {
		room    *room
		victims []*cluster.Pod
	}
	nodes, best := s.held, map[string]option{}
	if s.noRoom[classOf(pod)] {
		return nil, false
	} else if pod.Node != "" {
		nodes = []string{pod.Node}
	}
	for _, name := range nodes {
		r, zone := s.room(name), ""
		if pod.Fit.Shape.Volumes {
			zone = r.node.Zone()
		}
		if victims, fits := r.victimsFor(pod, pod.Fit.Shape.Devices); fits && (best[zone].room == nil || len(victims) < len(best[zone].victims)) {
			best[zone] = option{r, victims}
		}
	}
	s.noRoom[classOf(pod)], h = len(best) == 0, newChance(pod, inRoom)
	for _, o := range best {
		if preempts(pod, o.victims, o.room.node.Allocatable) {
			return nil, true
		}
		s.place(pod, o.room, o.victims, h)
		h.nodes = append(h.nodes, o.room.node.Name)
	}
	if len(h.pools) == 0 {
		return nil, len(best) > 0
	}
	return h, true
}

// left counts what a pool may keep. A ReplicaSet removes the placeholders that are not ready before any other, so those go too.
func (s *simulation) left(pool Pool) (keep int, victims map[types.UID]bool) {
	victims = map[types.UID]bool{}
	for _, p := range pool.Placeholders {
		if s.victims[p.UID] {
			victims[p.UID] = true
		} else if p.Ready && pool.Slice == nil {
			keep++
		}
	}
	for _, count := range pool.FreeRoom {
		keep += count
	}
	return keep - s.freed[pool.Name], victims
}
