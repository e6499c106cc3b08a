package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
)

const (
	// wasteWorthSaying is the share of a node that hand-sized placeholders may leave unusable without a finding.
	wasteWorthSaying = 0.3
	// sizesDiffer is the ratio from which two nodes are of different sizes.
	sizesDiffer = 1.1
)

// checkFill gives a fillNode pool the size that the daemon would measure, for the checks that follow.
func (e *exam) checkFill(homes []node) {
	size := maps.Clone(e.pool.Spec.Requests)
	differ := false
	for name := range size {
		byRoom := func(a, b node) int { return new(a.room[name]).Cmp(b.room[name]) }
		least, most := slices.MinFunc(homes, byRoom).room[name], slices.MaxFunc(homes, byRoom).room[name]
		size[name], differ = least, differ || most.AsApproximateFloat64() > least.AsApproximateFloat64()*sizesDiffer
	}
	e.pool.Spec.Requests = size
	if differ {
		e.add(Warning, "fill-node", "the pool's nodes are of several sizes, so a placeholder gets the smallest, "+profile(size)+", and fills only part of the others",
			"narrow nodeSelector to one size of node, such as with node.kubernetes.io/instance-type")
	}
}

// checkWaste is for a size that the user chose. It goes by the node on which that size does best.
func (e *exam) checkWaste(homes []node) {
	spec := e.pool.Spec
	if e.pool.Workload != nil || spec.OnePerNode || e.objects.PerNode != nil {
		return
	}
	waste := func(n node) float64 { return 1 - math.Floor(n.share(spec.Requests))/n.share(spec.Requests) }
	best := slices.MinFunc(keep(homes, func(n node) bool { return n.share(spec.Requests) >= 1 }), func(a, b node) int { return cmp.Compare(waste(a), waste(b)) })
	if waste(best) >= wasteWorthSaying {
		e.add(Warning, "waste", fmt.Sprintf("placeholders of %s leave %.0f%% of a node such as %s unusable by another, so the count is not the room that is paid for",
			profile(spec.Requests), 100*waste(best), best.Name), "use hardwareProfile: {fillNode: true}, or a size that divides the node evenly")
	}
}
