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

// A stack is the placeholders on one node that are alike in being warm.
type stack struct {
	zone string
	warm bool
	pods []*pod
	kept int
}

// steerShrinking sets deletion costs so that the count placeholders that stay sit on few nodes, in every zone.
// Left alone, a ReplicaSet thins all nodes evenly and frees none.
// The count is waiting, so it gives up when no cost has been set for the length of patience, and after limit in any case.
func (v *view) steerShrinking(ctx context.Context, count int, patience, limit time.Duration) error {
	stacks, total := v.stacks()
	if count == 0 || count >= total || interchangeable(stacks) {
		return nil
	}
	keep, drop := chooseSurvivors(stacks, count)
	pods, cost := cheapestSeparation(keep, drop)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	stall := time.AfterFunc(patience, cancel)
	defer stall.Stop()
	return eachPod(pods, func(p *pod) error {
		err := v.scope.pods.setMetadata(ctx, p, "annotations", corev1.PodDeletionCost, strconv.Itoa(cost))
		if err == nil {
			stall.Reset(patience)
		} else if ctx.Err() != nil {
			return errSlowPods
		}
		return err
	})
}

// stacks leaves out placeholders that are not running and ready: a ReplicaSet deletes those first, whatever they cost.
func (v *view) stacks() (stacks []*stack, total int) {
	var last *stack
	for _, p := range v.placeholders {
		if p.phase != corev1.PodRunning || !p.ready {
			continue
		}
		if warm := v.warm(p); last == nil || last.pods[0].node != p.node || last.warm != warm {
			last = &stack{zone: v.node(p.node).zone(), warm: warm}
			stacks = append(stacks, last)
		}
		last.pods = append(last.pods, p)
		total++
	}
	return stacks, total
}

func interchangeable(stacks []*stack) bool {
	return !slices.ContainsFunc(stacks, func(s *stack) bool {
		return len(s.pods) > 1 || s.zone != stacks[0].zone || s.warm != stacks[0].warm
	})
}

// chooseSurvivors keeps warm placeholders before the others.
func chooseSurvivors(stacks []*stack, count int) (keep, drop []*pod) {
	for _, warm := range []bool{true, false} {
		tier := slices.DeleteFunc(slices.Clone(stacks), func(s *stack) bool { return s.warm != warm })
		count -= spread(chooseNodes(tier, count), count)
	}
	for _, s := range stacks {
		keep, drop = append(keep, s.pods[:s.kept]...), append(drop, s.pods[s.kept:]...)
	}
	return keep, drop
}

// chooseNodes takes the fullest node of the emptiest zone, until the count fits and every zone that can have one has one.
func chooseNodes(stacks []*stack, count int) []*stack {
	var chosen []*stack
	var room int
	zoneRoom := map[string]int{}
	for len(stacks) > 0 && len(chosen) < count {
		next := slices.MinFunc(stacks, func(a, b *stack) int {
			return cmp.Or(cmp.Compare(zoneRoom[a.zone], zoneRoom[b.zone]), cmp.Compare(len(b.pods), len(a.pods)))
		})
		if room >= count && zoneRoom[next.zone] > 0 {
			break
		}
		stacks = slices.DeleteFunc(stacks, func(s *stack) bool { return s == next })
		chosen = append(chosen, next)
		room += len(next.pods)
		zoneRoom[next.zone] += len(next.pods)
	}
	return chosen
}

// spread keeps up to count placeholders on the chosen nodes, evenly over the zones, and returns how many.
func spread(chosen []*stack, count int) (kept int) {
	zoneKept := map[string]int{}
	for ; kept < count && len(chosen) > 0; kept++ {
		next := slices.MinFunc(chosen, func(a, b *stack) int { return cmp.Compare(zoneKept[a.zone], zoneKept[b.zone]) })
		next.kept++
		zoneKept[next.zone]++
		chosen = slices.DeleteFunc(chosen, func(s *stack) bool { return s.kept == len(s.pods) })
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
