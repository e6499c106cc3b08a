package doctor

import (
	"maps"
	"slices"
)

// sizesDiffer is the ratio from which two nodes are of different sizes.
const sizesDiffer = 1.1

// checkFill gives a fillNode pool the size that the daemon would measure, for the checks that follow.
func (pc *poolCheck) checkFill(eligible []node) {
	size := maps.Clone(pc.pool.Spec.Requests)
	differ := false
	for name := range size {
		byRoom := func(a, b node) int { return new(a.room[name]).Cmp(b.room[name]) }
		least, most := slices.MinFunc(eligible, byRoom).room[name], slices.MaxFunc(eligible, byRoom).room[name]
		size[name], differ = least, differ || most.AsApproximateFloat64() > least.AsApproximateFloat64()*sizesDiffer
	}
	pc.pool.Spec.Requests = size
	if differ {
		pc.add(Warning, "fill-node", "the pool's nodes are of several sizes, so a placeholder gets the smallest, "+profile(size)+", and fills only part of the others",
			"narrow nodeSelector to one size of node, such as with node.kubernetes.io/instance-type")
	}
}
