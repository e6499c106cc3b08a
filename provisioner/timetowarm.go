package provisioner

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"
	"time"
)

const (
	keptWarmUps = 20
	// cachePodSlack is how long after a node's first placeholder its first cache pod may appear. A later one is a replacement.
	cachePodSlack = 30 * time.Second
	// longestLaunch is when both autoscalers give up on a node that has not registered. A later node was launched later.
	longestLaunch = 15 * time.Minute
	// clockSlack absorbs timestamps of whole seconds, and an autoscaler's batching.
	clockSlack = 5 * time.Second
)

// A warmUp is one new node's way from being needed to being warm.
type warmUp struct {
	node                     string
	needed, registered, warm time.Time
	// heldBack is set if the wait was for more than a launch, such as for a node group's maximum or a quota.
	heldBack bool
}

// warmUps are a pool's measurements.
type warmUps struct {
	mu     sync.Mutex
	latest []warmUp // oldest first
	// judged has the nodes that have been measured or ruled out. Each is judged once.
	judged map[string]bool
	// lacking has, oldest first, since when each placeholder's worth of free room has been missing.
	lacking []time.Time
	// needed has, by name, the moment from which each waiting placeholder's node is timed.
	needed map[string]time.Time
}

func (w *warmUps) isJudged(node string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.judged[node]
}

// placeholderWarmUps reads the nodes that were launched for the present placeholders off their timestamps,
// so a restarted process gets the same figures.
func (v *view) placeholderWarmUps() (found []warmUp) {
	needed := v.history.warmUps.inOrder(v.waiters())
	for _, p := range v.placeholders {
		n := v.node(p.node)
		if n == nil || !n.CreationTimestamp.After(p.CreationTimestamp.Time) || !v.warm(p) || v.history.warmUps.isJudged(n.Name) {
			continue
		}
		warm := p.startedAt()
		if holder := v.cache.holders[p.node]; holder != nil && !v.cache.holds(p) {
			if pulled := holder.startedAt(); pulled.IsZero() || holder.CreationTimestamp.After(warm.Add(cachePodSlack)) {
				continue
			} else if pulled.After(warm) {
				warm = pulled
			}
		}
		if steps := v.steps.current[p.node]; steps != nil && steps.CreationTimestamp.After(p.startedAt().Add(cachePodSlack)) {
			continue // the steps were changed later
		} else if done := v.steps.finishedAt(p.node); done.After(warm) {
			warm = done
		}
		if refused, known := v.r.launchRefused(p); known && warm.After(p.CreationTimestamp.Time) {
			found = append(found, warmUp{
				node: n.Name, needed: cmp.Or(needed[p.Name], p.CreationTimestamp.Time), registered: n.CreationTimestamp.Time, warm: warm, heldBack: refused || v.waitedForRoom(p, n),
			})
		}
	}
	return found
}

// waitedForRoom reports a placeholder that got its new node only once another pod had finished with it.
// A device plugin may need minutes after the node is ready; nothing else takes longer than the launch did.
func (v *view) waitedForRoom(p *pod, n *node) bool {
	allowed := max(n.readyAt.Sub(p.CreationTimestamp.Time), time.Minute)
	for name := range v.spec.Requests {
		if isExtended(name) {
			allowed = longestLaunch
		}
	}
	return p.boundAt.Sub(n.readyAt) > allowed
}

// fromRoom times the nodes that came while a pool lacked free room, since it has no pods to go by.
// The longest lack is taken to be the one that a new node ends.
func (w *warmUps) fromRoom(room map[*node]int, lacks int, now time.Time) (found []warmUp) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for n := range room {
		if len(w.lacking) > 0 && n.CreationTimestamp.After(w.lacking[0].Truncate(time.Second)) {
			found = append(found, warmUp{node: n.Name, needed: w.lacking[0], registered: n.CreationTimestamp.Time, warm: now})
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

// timeToWarm adds the nodes that it has not judged, and sums up the latest.
func (w *warmUps) timeToWarm(observed []warmUp, exists func(node string) bool) *TimeToWarm {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.judged == nil {
		w.judged = map[string]bool{}
	}
	slices.SortFunc(observed, func(a, b warmUp) int { return cmp.Or(a.registered.Compare(b.registered), a.needed.Compare(b.needed)) })
	judged := len(w.judged)
	for _, next := range observed {
		if !w.judged[next.node] && !next.heldBack && next.registered.Sub(next.needed) <= longestLaunch && !w.leftBehind(next) {
			w.latest = append(w.latest, next)
		}
		w.judged[next.node] = true
	}
	if len(w.judged) > judged {
		maps.DeleteFunc(w.judged, func(node string, _ bool) bool { return !exists(node) })
		slices.SortStableFunc(w.latest, func(a, b warmUp) int { return a.warm.Compare(b.warm) })
		w.latest = slices.Delete(w.latest, 0, max(len(w.latest)-keptWarmUps, 0))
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
func (w *warmUps) leftBehind(next warmUp) bool {
	var peers int
	var slowest time.Duration
	for _, other := range w.latest {
		if other.needed.Sub(next.needed).Abs() <= clockSlack {
			peers, slowest = peers+1, max(slowest, other.registered.Sub(other.needed))
		}
	}
	return peers > 1 && next.registered.Sub(next.needed) > 3*slowest+clockSlack
}
