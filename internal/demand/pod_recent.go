package demand

import (
	"cmp"
	"slices"

	"github.com/forewarm/forewarm/internal/cluster"
)

// RecentPods is how many of a pool's latest pods decide its sample pod.
const RecentPods = 50

func oldestFirst(a, b *cluster.Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
}

// noteRecent reports whether a pod adds to what is known.
func (pool *poolPods) noteRecent(pod *cluster.Pod) bool {
	if !pool.tally.covers(pod) || !selects(pool.own, pod) {
		return false
	}
	pods := pool.recent
	i, known := slices.BinarySearchFunc(pods, pod, oldestFirst)
	if known {
		inZone := pod.Fit.Shape.Volumes && pod.Bound && !pods[i].Bound
		pods[i] = pod
		return inZone
	}
	pods = slices.Insert(pods, i, pod)
	pool.recent = slices.Delete(pods, 0, max(len(pods)-RecentPods, 0))
	return i > 0 || len(pods) <= RecentPods
}

func (pool *poolPods) readRecent(picture *cluster.Picture, into *Observations) {
	if !pool.recentLoaded {
		pool.recentLoaded = true
		for _, pod := range picture.Pods.Matching(pool.tally.namespaces, pool.own) {
			pool.noteRecent(pod)
		}
	}
	into.Recent = slices.Clone(pool.recent)
	var nodes []*cluster.Node
	for _, pod := range into.Recent {
		if pod.Fit.Shape.Volumes && pod.Bound {
			nodes = append(nodes, picture.Nodes.Get(pod.Node))
		}
	}
	// A workload at zero may have left its volumes in any zone.
	if followed := into.Workload; len(into.Recent) == 0 && followed != nil && followed.Template.Volumes {
		template := followed.Template.Pod()
		nodes = slices.DeleteFunc(picture.Nodes.All(), func(n *cluster.Node) bool { return !template.Suits(&n.Node) })
	}
	for _, n := range nodes {
		if zone := n.Zone(); zone != "" && !slices.Contains(into.VolumeZones, zone) {
			into.VolumeZones = append(into.VolumeZones, zone)
		}
	}
}
