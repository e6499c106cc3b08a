package provisioner

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/internal/cluster"
)

const (
	// A lower count stops waiting for deletion costs when none has been set for costStall, and after costLimit in any case.
	costStall = 5 * time.Second
	costLimit = time.Minute
)

// shrinkProgress is how a pool's wait for deletion costs is going. The count and the upkeep share it.
type shrinkProgress struct {
	waiting atomic.Bool

	mu sync.Mutex
	// lastSet is when a cost was last set.
	began, lastSet time.Time
	failure        error
	timer          *time.Timer
}

// A rank says which placeholders stay first.
type rank int

const (
	isWarm rank = iota
	isCold
	// isInTheWay is one that a waiting pod needs gone.
	isInTheWay
)

// nodePods are the placeholders on one node that are of one rank.
type nodePods struct {
	zone string
	rank rank
	pods []*cluster.Pod
	kept int
}

// costsToSet gives the pods that need a deletion cost, so that the count placeholders that stay sit on few nodes, in every zone.
// Left alone, a ReplicaSet thins all nodes evenly and frees none. It also gives how many placeholders run.
func (v *view) costsToSet(count int) (pods []*cluster.Pod, cost, running int) {
	if !v.main.writable() || count == 0 || count >= v.main.state.replicas {
		return nil, 0, 0
	}
	groups, running := v.podsByNode()
	if count < running && !interchangeable(groups) {
		pods, cost = cheapestSeparation(chooseSurvivors(groups, count))
	}
	return pods, cost, running
}

func (v *view) setCosts(ctx context.Context, pods []*cluster.Pod, cost int) error {
	progress := &v.history.shrink
	return inParallel(pods, func(p *cluster.Pod) error {
		if !progress.waiting.Load() {
			return nil
		}
		err := ctx.Err()
		if err == nil {
			err = v.r.setPodMetadata(ctx, p, "annotations", corev1.PodDeletionCost, strconv.Itoa(cost))
		}
		progress.mu.Lock()
		defer progress.mu.Unlock()
		if err == nil {
			progress.lastSet = time.Now()
		} else if ctx.Err() == nil {
			progress.failure = err
		}
		return err
	})
}

// countForNow is the count to write. If the deletion costs take more than a moment, the upkeep sets the rest.
// Meanwhile only the placeholders that do not run are withdrawn, since those are what would buy nodes.
func (v *view) countForNow(ctx context.Context, count int) int {
	progress := &v.history.shrink
	pods, cost, running := v.costsToSet(count)
	if len(pods) > 0 && progress.begin() {
		brief, cancel := context.WithTimeout(ctx, v.r.shortWait)
		defer cancel()
		if v.setCosts(brief, pods, cost) == nil {
			pods = nil
		} else {
			v.r.wake(v.spec.Name) // for the upkeep
		}
	}
	if len(pods) > 0 {
		// No retry could help once the count is written, so a failure is an Event and no error.
		err := progress.keepWaiting(v.r.costStall, func() { v.r.wake(v.spec.Name) })
		if err == nil {
			return min(running, v.main.state.replicas)
		}
		v.r.record(v.main, corev1.EventTypeWarning, "DeletionCostsNotSet", "The placeholders that stay may hold more nodes than they need: "+err.Error())
	}
	return count
}

// begin is false if the count is waiting already.
func (p *shrinkProgress) begin() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting.Swap(true) {
		return false
	}
	p.began, p.lastSet, p.failure = time.Now(), time.Now(), nil
	return true
}

// keepWaiting says why the count should wait no longer. Otherwise it calls wake when that may have changed.
func (p *shrinkProgress) keepWaiting(stall time.Duration, wake func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.failure != nil:
		return p.failure
	case time.Since(p.lastSet) >= stall:
		return fmt.Errorf("no write to a pod was answered for %s", stall)
	case time.Since(p.began) >= max(costLimit, stall):
		return fmt.Errorf("setting the deletion costs took over %s", costLimit)
	}
	if p.timer != nil {
		p.timer.Stop()
	}
	p.timer = time.AfterFunc(stall-time.Since(p.lastSet), wake)
	return nil
}

// podsByNode leaves out placeholders that are not running and ready: a ReplicaSet deletes those first, whatever they cost.
func (v *view) podsByNode() (groups []*nodePods, total int) {
	var last *nodePods
	victims := v.r.givingWay.of(v.spec.Name).Victims
	for _, p := range v.placeholders {
		if p.Phase != corev1.PodRunning || !p.Ready {
			continue
		}
		own := isCold
		if victims[p.UID] {
			own = isInTheWay
		} else if v.warm(p) {
			own = isWarm
		}
		if last == nil || last.pods[0].Node != p.Node || last.rank != own {
			last = &nodePods{zone: v.node(p.Node).Zone(), rank: own}
			groups = append(groups, last)
		}
		last.pods = append(last.pods, p)
		total++
	}
	return groups, total
}

func interchangeable(groups []*nodePods) bool {
	return !slices.ContainsFunc(groups, func(s *nodePods) bool {
		return len(s.pods) > 1 || s.zone != groups[0].zone || s.rank != groups[0].rank
	})
}

// chooseSurvivors keeps warm placeholders before the others.
func chooseSurvivors(groups []*nodePods, count int) (keep, drop []*cluster.Pod) {
	for next := range isInTheWay + 1 {
		tier := slices.DeleteFunc(slices.Clone(groups), func(s *nodePods) bool { return s.rank != next })
		count -= spread(chooseNodes(tier, count), count)
	}
	for _, s := range groups {
		keep, drop = append(keep, s.pods[:s.kept]...), append(drop, s.pods[s.kept:]...)
	}
	return keep, drop
}

// chooseNodes takes the fullest node of the emptiest zone, until the count fits and every zone that can have one has one.
func chooseNodes(groups []*nodePods, count int) []*nodePods {
	var chosen []*nodePods
	var room int
	zoneRoom := map[string]int{}
	for len(groups) > 0 && len(chosen) < count {
		next := slices.MinFunc(groups, func(a, b *nodePods) int {
			return cmp.Or(cmp.Compare(zoneRoom[a.zone], zoneRoom[b.zone]), cmp.Compare(len(b.pods), len(a.pods)))
		})
		if room >= count && zoneRoom[next.zone] > 0 {
			break
		}
		groups = slices.DeleteFunc(groups, func(s *nodePods) bool { return s == next })
		chosen = append(chosen, next)
		room += len(next.pods)
		zoneRoom[next.zone] += len(next.pods)
	}
	return chosen
}

// spread keeps up to count placeholders on the chosen nodes, evenly over the zones, and returns how many.
func spread(chosen []*nodePods, count int) (kept int) {
	zoneKept := map[string]int{}
	for ; kept < count && len(chosen) > 0; kept++ {
		next := slices.MinFunc(chosen, func(a, b *nodePods) int { return cmp.Compare(zoneKept[a.zone], zoneKept[b.zone]) })
		next.kept++
		zoneKept[next.zone]++
		chosen = slices.DeleteFunc(chosen, func(s *nodePods) bool { return s.kept == len(s.pods) })
	}
	return kept
}

// cheapestSeparation gives the fewest pods to set to one cost, so that each of keep costs more than any of drop.
func cheapestSeparation(keep, drop []*cluster.Pod) (pods []*cluster.Pod, cost int) {
	byCost := func(a, b *cluster.Pod) int { return cmp.Compare(a.DeletionCost, b.DeletionCost) }
	floor, ceiling := slices.MinFunc(keep, byCost).DeletionCost, slices.MaxFunc(drop, byCost).DeletionCost
	raise := slices.DeleteFunc(keep, func(p *cluster.Pod) bool { return p.DeletionCost > ceiling })
	lower := slices.DeleteFunc(drop, func(p *cluster.Pod) bool { return p.DeletionCost < floor })
	if len(raise) < len(lower) && ceiling < math.MaxInt32 {
		return raise, ceiling + 1
	}
	return lower, max(floor-1, math.MinInt32)
}
