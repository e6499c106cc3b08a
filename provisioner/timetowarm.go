package provisioner

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/fit"
)

const (
	keptTimings = 20
	// cachePodSlack is how long after a node's first placeholder its first cache pod may appear. A later one is a replacement.
	cachePodSlack = 30 * time.Second
	// longestLaunch is when both autoscalers give up on a node that has not registered. A later node was launched later.
	longestLaunch = 15 * time.Minute
	// clockSlack absorbs timestamps of whole seconds, and an autoscaler's batching.
	clockSlack = 5 * time.Second
)

// A nodeTiming is when one new node was needed, registered and became warm.
type nodeTiming struct {
	node string
	// placeholder is "" for a pool that keeps free room.
	placeholder              string
	needed, registered, warm time.Time
	// heldBack is set if the wait was for more than a launch, such as for a node group's maximum or a quota.
	heldBack bool
}

// timings are a pool's measurements.
type timings struct {
	latest []nodeTiming // oldest first
	// seen has the nodes that have been measured or ruled out. Each is looked at once.
	seen map[string]bool
	// lacking has, oldest first, since when each placeholder's worth of free room has been missing.
	lacking []time.Time
	// needed has, by name, the moment from which each waiting placeholder's node is timed.
	needed map[string]time.Time
}

// A waiter is a placeholder whose new node is on its way, or is still to be measured.
type waiter struct {
	name    string
	created time.Time
	// registered is its node's time, or the present if it has none yet.
	registered time.Time
}

// placeholderTimings times the nodes that were launched for the present placeholders. It goes by their timestamps,
// so a restarted process gets the same figures.
func (v *view) placeholderTimings() (found []nodeTiming) {
	var waiters []waiter
	for _, p := range v.placeholders {
		w, n := waiter{p.Name, p.CreationTimestamp.Time, v.now}, v.node(p.Node)
		if n != nil {
			w.registered = n.CreationTimestamp.Time
		}
		if n == nil && p.Unschedulable == nil || n != nil && (!w.registered.After(w.created) || v.history.timings.seen[n.Name]) {
			continue
		}
		refusal, known := v.r.refusal(p)
		refused := refusal != ""
		if !refused && w.registered.Sub(w.created) <= longestLaunch {
			waiters = append(waiters, w)
		}
		if warm := v.warmSince(p); known && warm.After(w.created) {
			found = append(found, nodeTiming{
				node: n.Name, placeholder: p.Name, needed: w.created, registered: w.registered, warm: warm, heldBack: refused || v.waitedForRoom(p, n),
			})
		}
	}
	needed := v.history.timings.inOrder(waiters)
	for i, one := range found {
		found[i].needed = cmp.Or(needed[one.placeholder], one.needed)
	}
	return found
}

// warmSince is zero for a placeholder that is not warm, or whose node's images or steps have been replaced since.
func (v *view) warmSince(p *cluster.Pod) time.Time {
	if !v.warm(p) {
		return time.Time{}
	}
	started, pulled := startedAt(p), time.Time{}
	if holder := v.cache.holders[p.Node]; holder != nil && !v.cache.holds(p) {
		if pulled = startedAt(holder); pulled.IsZero() || holder.CreationTimestamp.After(started.Add(cachePodSlack)) {
			return time.Time{}
		}
	}
	if steps := v.steps.current[p.Node]; steps != nil && steps.CreationTimestamp.After(started.Add(cachePodSlack)) {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{started, pulled, v.steps.finishedAt(p.Node)}, time.Time.Compare)
}

// inOrder times the first node from the first need, and so on. The scheduler gives a new node to any waiting placeholder,
// so one that is passed over waits for a later launch, and its own wait is longer than any node took.
func (w *timings) inOrder(waiters []waiter) map[string]time.Time {
	if len(waiters) == 0 {
		w.needed = nil
		return nil
	}
	needs := make([]time.Time, len(waiters))
	for i, one := range waiters {
		needs[i] = cmp.Or(w.needed[one.name], one.created)
	}
	slices.SortFunc(needs, time.Time.Compare)
	slices.SortFunc(waiters, func(a, b waiter) int { return cmp.Or(a.registered.Compare(b.registered), a.created.Compare(b.created)) })
	w.needed = map[string]time.Time{}
	for i, one := range waiters {
		w.needed[one.name] = needs[i]
	}
	return w.needed
}

// waitedForRoom reports a placeholder that got its new node only once another pod had finished with it.
// A device plugin may need minutes after the node is ready; nothing else takes longer than the launch did.
func (v *view) waitedForRoom(p *cluster.Pod, n *cluster.Node) bool {
	allowed := max(n.ReadyAt.Sub(p.CreationTimestamp.Time), time.Minute)
	for name := range v.spec.Requests {
		if fit.IsExtended(name) {
			allowed = longestLaunch
		}
	}
	return p.BoundAt.Sub(n.ReadyAt) > allowed
}

// fromRoom times the nodes that came while a pool lacked free room, since it has no pods to go by.
// A new node is timed from when the oldest of the missing room went missing.
func (w *timings) fromRoom(room map[*cluster.Node]int, lacks int, now time.Time) (found []nodeTiming) {
	for n := range room {
		if len(w.lacking) > 0 && n.CreationTimestamp.After(w.lacking[0].Truncate(time.Second)) {
			found = append(found, nodeTiming{node: n.Name, needed: w.lacking[0], registered: n.CreationTimestamp.Time, warm: now})
		}
	}
	const mostTracked = 10_000
	lacks = min(lacks, mostTracked)
	w.lacking = w.lacking[max(len(w.lacking)-lacks, 0):]
	for len(w.lacking) < lacks {
		w.lacking = append(w.lacking, now)
	}
	return found
}

// nothingLaunching forgets the missing room, so that a wait at a limit is not taken for a launch.
func (w *timings) nothingLaunching() { w.lacking = nil }

// timeToWarm adds the nodes that it has not seen, and sums up the latest.
func (w *timings) timeToWarm(observed []nodeTiming, exists func(node string) bool) *TimeToWarm {
	if w.seen == nil {
		w.seen = map[string]bool{}
	}
	slices.SortFunc(observed, func(a, b nodeTiming) int {
		return cmp.Or(a.registered.Compare(b.registered), a.needed.Compare(b.needed))
	})
	before := len(w.seen)
	for _, next := range observed {
		if !w.seen[next.node] && !next.heldBack && next.registered.Sub(next.needed) <= longestLaunch && !w.leftBehind(next) {
			w.latest = append(w.latest, next)
		}
		w.seen[next.node] = true
	}
	if len(w.seen) > before {
		maps.DeleteFunc(w.seen, func(node string, _ bool) bool { return !exists(node) })
		slices.SortStableFunc(w.latest, func(a, b nodeTiming) int { return a.warm.Compare(b.warm) })
		w.latest = slices.Delete(w.latest, 0, max(len(w.latest)-keptTimings, 0))
	}
	if len(w.latest) == 0 {
		return nil
	}
	seconds := make([]float64, len(w.latest))
	for i, sample := range w.latest {
		seconds[i] = math.Ceil(sample.warm.Sub(sample.needed).Seconds())
	}
	slices.Sort(seconds)
	percentile := func(p int) float64 { return seconds[(len(seconds)*p+99)/100-1] }
	return &TimeToWarm{Seconds: percentile(90), MedianSeconds: percentile(50), Samples: len(seconds)}
}

// leftBehind reports a node that took over three times as long as the slowest of those needed at the same moment.
// It was not launched with them. One node alone is no measure, since it may have been on its way already.
func (w *timings) leftBehind(next nodeTiming) bool {
	var peers int
	var slowest time.Duration
	for _, other := range w.latest {
		if other.needed.Sub(next.needed).Abs() <= clockSlack {
			peers, slowest = peers+1, max(slowest, other.registered.Sub(other.needed))
		}
	}
	return peers > 1 && next.registered.Sub(next.needed) > 3*slowest+clockSlack
}
