package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/provisioner"
)

// wasteThreshold is the share of a node that hand-sized placeholders may leave unusable without a finding.
const wasteThreshold = 0.3

// room is what a node like this one has free for a pool's placeholders, once its static pods and its DaemonSets run.
type room struct {
	node string
	// free allows for the cache that the file describes, which may not be deployed yet. withoutCache allows for none.
	free, withoutCache fit.Amounts
}

// cacheSets are the pool's DaemonSets of cache pods and warm-up pods, as the daemon would write them.
func (pc *poolCheck) cacheSets() []*appsv1.DaemonSet {
	return slices.DeleteFunc([]*appsv1.DaemonSet{pc.objects.DaemonSet, pc.objects.Warmup}, func(set *appsv1.DaemonSet) bool { return set == nil })
}

// measureNodes gives, by name, what each node has left beside its static pods and all DaemonSets. With an error, it leaves out what it could not read.
func (c *inventory) measureNodes() (map[string]fit.Amounts, error) {
	nodes, _ := c.nodes() // checkNodes reports the failure
	deployed, setsErr := c.daemonSets()
	pods, podsErr := c.pods()
	var daemonSets []fit.Pod
	for _, set := range deployed {
		daemonSets = append(daemonSets, fit.PodOf(set.Spec.Template.Spec))
	}
	free := map[string]fit.Amounts{}
	for _, n := range nodes {
		free[n.Name] = fit.Free(n.Allocatable, append(requestsOn(n, daemonSets), pods.static[n.Name]...)...)
	}
	return free, cmp.Or(setsErr, podsErr)
}

func (pc *poolCheck) rooms(nodes []*cluster.Node) []room {
	free, err := pc.free()
	pc.unreadable("fit", err)
	var deployed, described []fit.Pod
	all, _ := pc.daemonSets()
	for i := range all {
		if set := &all[i]; set.Namespace == pc.pool.Spec.Namespace && set.Labels[provisioner.LabelPool] == pc.pool.Name {
			deployed = append(deployed, fit.PodOf(set.Spec.Template.Spec))
		}
	}
	for _, set := range pc.cacheSets() {
		described = append(described, fit.PodOf(set.Spec.Template.Spec))
	}
	rooms := make([]room, len(nodes))
	for i, n := range nodes {
		withoutCache := fit.Freed(free[n.Name], requestsOn(n, deployed)...)
		rooms[i] = room{n.Name, fit.Free(withoutCache, requestsOn(n, described)...), withoutCache}
	}
	return rooms
}

// requestsOn gives the requests of those DaemonSets' pods that suit a node.
func requestsOn(n *cluster.Node, daemonSets []fit.Pod) (requests []fit.Amounts) {
	for _, pod := range daemonSets {
		if pod.Suits(&n.Node) {
			requests = append(requests, pod.Requests)
		}
	}
	return requests
}

// checkSize sets a placeholder against the nodes that it could run on if it were small enough.
func (pc *poolCheck) checkSize(eligible []*cluster.Node) {
	rooms, placeholder := pc.rooms(eligible), pc.pool.Spec.Placeholder()
	fitting := slices.DeleteFunc(slices.Clone(rooms), func(r room) bool { return placeholder.Count(r.free) == 0 })
	switch {
	case pc.pool.Spec.FillNode && len(fitting) > 0:
		pc.checkFill(placeholder, fitting)
	case pc.checkCacheRoom(placeholder, rooms, len(fitting) > 0):
	case len(fitting) > 0:
		pc.checkWaste(placeholder, fitting)
	default:
		pc.reportNoFit(placeholder.Requests, rooms)
	}
}

// checkFill gives a fillNode pool the size that the daemon would measure, for the checks that follow.
func (pc *poolCheck) checkFill(placeholder fit.Pod, rooms []room) {
	var sizes []fit.Amounts
	for _, r := range rooms {
		sizes = append(sizes, placeholder.Filling(r.free))
	}
	least, most := fit.Extremes(sizes)
	pc.pool.Spec.Requests = least.List()
	if fit.Exceeds(most, least) {
		pc.add(Warning, "fill-node", "the pool's nodes are of several sizes, so a placeholder gets the smallest, "+profile(least)+", and fills only part of the others",
			"narrow nodeSelector to one size of node, such as with node.kubernetes.io/instance-type")
	}
}

// checkCacheRoom finds placeholders that can fill a node before its cache pod comes. That pod preempts nothing, so it would wait for ever.
// The result is whether there is a finding.
func (pc *poolCheck) checkCacheRoom(placeholder fit.Pod, rooms []room, fitsSomewhere bool) bool {
	peaks := sync.OnceValues(pc.peaks)
	for _, r := range rooms {
		before := placeholder.Count(r.withoutCache)
		if placeholder.Count(r.free) >= before {
			continue
		}
		fix := fmt.Sprintf("size them so that those on one node come to at most %s, or use hardwareProfile: {fillNode: true}", profile(r.free.For(placeholder.Requests)))
		if fit.Count(placeholder.Requests, r.free) >= before {
			// They would take the node's last pod slots, which only a pool that large can do.
			if scheduled, most := peaks(); scheduled < before && (most < before || !pc.followsDemand()) {
				continue
			}
			fix = "use fewer and larger placeholders, or raise the node's limit on pods"
		}
		pc.add(errorIf(!fitsSomewhere && !pc.hasKarpenter()), "fit",
			fmt.Sprintf("placeholders of %s can fill node %s, and leave no room for what the pool's cache and warm-up steps request", profile(placeholder.Requests), r.node), fix)
		return true
	}
	return false
}

func (pc *poolCheck) reportNoFit(size fit.Amounts, rooms []room) {
	best := slices.MaxFunc(rooms, func(a, b room) int { return cmp.Compare(fit.Share(size, a.free), fit.Share(size, b.free)) })
	fix := "the largest that fits is hardwareProfile: " + profile(best.free.For(size))
	if fit.Count(size, best.free) > 0 {
		fix = "those pods use up its limit on pods, so raise that"
	}
	pc.add(errorIf(!pc.hasKarpenter()), "fit",
		fmt.Sprintf("a placeholder of %s fits no node once DaemonSets and static pods are counted; the nearest is %s", profile(size), best.node),
		fix+"; ignore this if the autoscaler can launch a larger kind of node")
}

// checkWaste is for a size that the user chose. It goes by the node on which that size does best.
func (pc *poolCheck) checkWaste(placeholder fit.Pod, rooms []room) {
	if pc.pool.Workload != nil || placeholder.OnePerNode || pc.backend().OnEveryNode {
		return
	}
	waste := func(r room) float64 {
		return 1 - float64(fit.Count(placeholder.Requests, r.free))/fit.Share(placeholder.Requests, r.free)
	}
	if best := slices.MinFunc(rooms, func(a, b room) int { return cmp.Compare(waste(a), waste(b)) }); waste(best) >= wasteThreshold {
		pc.add(Warning, "waste", fmt.Sprintf("placeholders of %s leave %.0f%% of a node such as %s unusable by another, so the count is not the room that is paid for",
			profile(placeholder.Requests), 100*waste(best), best.node), "use hardwareProfile: {fillNode: true}, or a size that divides the node evenly")
	}
}

// profile writes resources as a hardwareProfile, with memory rounded down to MiB.
func profile(amounts fit.Amounts) string {
	var fields, others []string
	resources := amounts.List()
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		amount := resources[name]
		if name == corev1.ResourceMemory && amount.Value() >= 1<<20 {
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
