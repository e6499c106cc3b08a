package provisioner

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var errSlowPods = errors.New("writes to pods are slow; look for an admission webhook that hangs")

// A nodePods is the placeholders on one node that are alike in being warm.
type nodePods struct {
	zone string
	warm bool
	pods []*pod
	kept int
}

// setDeletionCosts sets deletion costs so that the count placeholders that stay sit on few nodes, in every zone.
// Left alone, a ReplicaSet thins all nodes evenly and frees none.
// The count is waiting, so it gives up when no cost has been set for stallAfter, and after limit in any case.
func (v *view) setDeletionCosts(ctx context.Context, count int, stallAfter, limit time.Duration) error {
	groups, total := v.podsByNode()
	if count == 0 || count >= total || interchangeable(groups) {
		return nil
	}
	keep, drop := chooseSurvivors(groups, count)
	pods, cost := cheapestSeparation(keep, drop)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	stall := time.AfterFunc(stallAfter, cancel)
	defer stall.Stop()
	return eachPod(pods, func(p *pod) error {
		err := v.scope.pods.setMetadata(ctx, p, "annotations", corev1.PodDeletionCost, strconv.Itoa(cost))
		if err == nil {
			stall.Reset(stallAfter)
		} else if ctx.Err() != nil {
			return errSlowPods
		}
		return err
	})
}

// podsByNode leaves out placeholders that are not running and ready: a ReplicaSet deletes those first, whatever they cost.
func (v *view) podsByNode() (groups []*nodePods, total int) {
	var last *nodePods
	for _, p := range v.placeholders {
		if p.phase != corev1.PodRunning || !p.ready {
			continue
		}
		if warm := v.warm(p); last == nil || last.pods[0].node != p.node || last.warm != warm {
			last = &nodePods{zone: v.node(p.node).zone(), warm: warm}
			groups = append(groups, last)
		}
		last.pods = append(last.pods, p)
		total++
	}
	return groups, total
}

func interchangeable(groups []*nodePods) bool {
	return !slices.ContainsFunc(groups, func(s *nodePods) bool {
		return len(s.pods) > 1 || s.zone != groups[0].zone || s.warm != groups[0].warm
	})
}

// chooseSurvivors keeps warm placeholders before the others.
func chooseSurvivors(groups []*nodePods, count int) (keep, drop []*pod) {
	for _, warm := range []bool{true, false} {
		tier := slices.DeleteFunc(slices.Clone(groups), func(s *nodePods) bool { return s.warm != warm })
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
func cheapestSeparation(keep, drop []*pod) (pods []*pod, cost int) {
	byCost := func(a, b *pod) int { return cmp.Compare(a.deletionCost, b.deletionCost) }
	floor, ceiling := slices.MinFunc(keep, byCost).deletionCost, slices.MaxFunc(drop, byCost).deletionCost
	raise := slices.DeleteFunc(keep, func(p *pod) bool { return p.deletionCost > ceiling })
	lower := slices.DeleteFunc(drop, func(p *pod) bool { return p.deletionCost < floor })
	if len(raise) < len(lower) && ceiling < math.MaxInt32 {
		return raise, ceiling + 1
	}
	return lower, max(floor-1, math.MinInt32)
}
