package fit

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// sizeTolerance is how much larger a node may be before that counts as another size.
const sizeTolerance = 1.1

// Filling is the size at which a pod like p fills what a node has free: its CPU, its memory, its GPUs and the devices that p asks for.
// It is nil if the node lacks one of those that p needs, or a slot.
func (p Pod) Filling(free Amounts) Amounts {
	needed := Amounts{{corev1.ResourceCPU, 1}, {corev1.ResourceMemory, 1}}
	for _, request := range p.Requests {
		if IsExtended(request.Name) {
			needed = append(needed, Amount{request.Name, 1})
		}
	}
	if (Pod{Requests: needed}).Count(free) == 0 {
		return nil
	}
	// An autoscaler knows a node's GPUs before it exists, but not every device that a plugin offers.
	return slices.DeleteFunc(slices.Clone(free), func(amount Amount) bool {
		return amount.Milli <= 0 || needed.Get(amount.Name) == 0 && !strings.HasSuffix(string(amount.Name), "/gpu")
	})
}

// Extremes gives the least and the most of each resource among some sizes. The least leaves out what one of them lacks.
func Extremes(sizes []Amounts) (least, most Amounts) {
	high := map[corev1.ResourceName]float64{}
	for _, size := range sizes {
		for _, amount := range size {
			high[amount.Name] = max(high[amount.Name], amount.Milli)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(high)) {
		low := high[name]
		for _, size := range sizes {
			low = min(low, size.Get(name))
		}
		if most = append(most, Amount{name, high[name]}); low > 0 {
			least = append(least, Amount{name, low})
		}
	}
	return least, most
}

// Exceeds reports whether a has clearly more of some resource than b.
func Exceeds(a, b Amounts) bool {
	return slices.ContainsFunc(a, func(amount Amount) bool { return amount.Milli > b.Get(amount.Name)*sizeTolerance })
}
