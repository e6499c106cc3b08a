package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// share is how many times over the node holds the requests' scarcest resource.
func (n node) share(requests corev1.ResourceList) float64 {
	least := math.Inf(1)
	for name, wanted := range requests {
		room := n.room[name]
		if room.Cmp(wanted) == 0 {
			room = wanted // the same amount in other units can differ as a float
		}
		least = min(least, room.AsApproximateFloat64()/wanted.AsApproximateFloat64())
	}
	return least
}

func (pc *poolCheck) checkFit(eligible []node) {
	_, err := pc.daemonSets()
	pc.unreadable("fit", err)
	requests, best := pc.pool.Spec.Requests, eligible[0]
	for _, n := range eligible {
		if n.share(requests) > best.share(requests) {
			best = n
		}
	}
	if best.share(requests) >= 1 {
		pc.checkWaste(eligible)
		return
	}
	largest := corev1.ResourceList{}
	for name := range requests {
		largest[name] = best.room[name]
	}
	pc.add(errorIf(!pc.hasKarpenter()), "fit",
		fmt.Sprintf("a placeholder of %s fits no node once DaemonSets are counted; the nearest is %s", profile(requests), best.Name),
		fmt.Sprintf("the largest that fits is hardwareProfile: %s; ignore this if the autoscaler can launch a larger kind of node", profile(largest)))
}

// profile writes resources as a hardwareProfile, with memory rounded down to MiB.
func profile(resources corev1.ResourceList) string {
	var fields, others []string
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		amount := resources[name]
		switch {
		case amount.Sign() < 0:
			amount = resource.Quantity{}
		case name == corev1.ResourceMemory && amount.Value() >= 1<<20:
			amount = *resource.NewQuantity(amount.Value()>>20<<20, resource.BinarySI)
		}
		if field := fmt.Sprintf("%s: %s", name, &amount); name == corev1.ResourceCPU || name == corev1.ResourceMemory {
			fields = append(fields, field)
		} else {
			others = append(others, field)
		}
	}
	if len(others) > 0 {
		fields = append(fields, "resources: {"+strings.Join(others, ", ")+"}")
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

// wasteThreshold is the share of a node that hand-sized placeholders may leave unusable without a finding.
const wasteThreshold = 0.3

// checkWaste is for a size that the user chose. It goes by the node on which that size does best.
func (pc *poolCheck) checkWaste(eligible []node) {
	spec := pc.pool.Spec
	if pc.pool.Workload != nil || spec.OnePerNode || pc.objects.PerNode != nil {
		return
	}
	waste := func(n node) float64 { return 1 - math.Floor(n.share(spec.Requests))/n.share(spec.Requests) }
	best := slices.MinFunc(keep(eligible, func(n node) bool { return n.share(spec.Requests) >= 1 }), func(a, b node) int { return cmp.Compare(waste(a), waste(b)) })
	if waste(best) >= wasteThreshold {
		pc.add(Warning, "waste", fmt.Sprintf("placeholders of %s leave %.0f%% of a node such as %s unusable by another, so the count is not the room that is paid for",
			profile(spec.Requests), 100*waste(best), best.Name), "use hardwareProfile: {fillNode: true}, or a size that divides the node evenly")
	}
}
