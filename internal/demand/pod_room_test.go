package demand

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

func noSlots(provisioner.Spec, time.Time) (map[string]provisioner.Slots, error) { return nil, nil }

// podsOn has a pod of that size for each node named. An empty name is a pod with no node.
func podsOn(cpu string, nodes ...string) map[podName]*realPod {
	pods := map[podName]*realPod{}
	for i, node := range nodes {
		pod := jobPod(strconv.Itoa(i), cpuAndMemory(cpu, "0"))
		pod.Spec.NodeName = node
		pods[podName{name: pod.Name}] = trimPod(pod)
	}
	return pods
}

func slotsOf(cpu string, capacity, placeholders int) provisioner.Slots {
	return provisioner.Slots{Allocatable: cpuAndMemory(cpu, "64Gi"), Capacity: capacity, Placeholders: placeholders}
}

var nodeSized = cpuAndMemory("3.5", "8Gi")

func TestAPodOnANodeCountsByThePlaceholdersThatItKeepsOff(t *testing.T) {
	scale := podScale{profile: nodeSized, room: map[string]provisioner.Slots{
		"a": slotsOf("4", 1, 0), "b": slotsOf("4", 1, 0), "c": slotsOf("4", 1, 0), "held": slotsOf("4", 1, 1),
		"large": slotsOf("16", 4, 0), "large, full": slotsOf("16", 4, 4), "double": slotsOf("7", 2, 0),
	}}
	for name, c := range map[string]struct {
		pods map[podName]*realPod
		want PodCount
	}{
		"three small pods on three nodes":                {podsOn("1.1", "a", "b", "c"), PodCount{All: 3}},
		"the same on one node":                           {podsOn("1.1", "a", "a", "a"), PodCount{All: 1}},
		"pods with no node count by their size":          {podsOn("1.1", "a", "", "", ""), PodCount{All: 2, Unplaced: 1}},
		"so do those where no placeholder can run":       {podsOn("1.1", "x", "y", "z"), PodCount{All: 1}},
		"a pod beside a placeholder keeps none off":      {podsOn("0.2", "held"), PodCount{}},
		"nor does one in the slack of a large node":      {podsOn("1.1", "large, full"), PodCount{}},
		"a DaemonSet may have taken the slack":           {podsOn("0.2", "a"), PodCount{All: 1}},
		"a placeholder that must go is counted as gone":  {podsOn("1.1", "held"), PodCount{All: 1}},
		"a large node is not used up by one pod":         {podsOn("3.5", "large"), PodCount{All: 1}},
		"pods that pack well keep off no more than fits": {podsOn("2.1", "double", "double", "double"), PodCount{All: 2}},
		"a pod that requests nothing":                    {podsOn("0", "a"), PodCount{}},
	} {
		assert.Equal(t, c.want, scale.count(c.pods), name)
	}
}

func TestSelectorsThatShareANodeShareItsRoom(t *testing.T) {
	all := podsOn("1.1", "a", "a", "a", "b")
	some := func(names ...string) map[podName]*realPod {
		pods := map[podName]*realPod{}
		for _, name := range names {
			pods[podName{name: name}] = all[podName{name: name}]
		}
		return pods
	}
	scale := podScale{profile: nodeSized, room: map[string]provisioner.Slots{"a": slotsOf("4", 1, 0), "b": slotsOf("4", 1, 0)}}

	assert.ElementsMatch(t, []scheduler.PodGroup{
		{Selectors: []string{"x"}, Count: 1}, {Selectors: []string{"y"}, Count: 0}, {Selectors: []string{"x", "y"}, Count: 1},
	}, scale.groups(map[string]map[podName]*realPod{"x": some("0", "1", "3"), "y": some("2", "3")}))
}

func TestPodsAreUnknownWhileTheirNodesLoad(t *testing.T) {
	pods := &Pods{slots: func(provisioner.Spec, time.Time) (map[string]provisioner.Slots, error) { return nil, watch.ErrLoading }}
	counts, _ := pods.countRoom(map[string]map[podName]*realPod{"": podsOn("1", "a")}, provisioner.Spec{Requests: nodeSized}, time.Time{})
	assert.Nil(t, counts)
}

func waitingJob(name, cpu string) *corev1.Pod {
	pod := jobPod(name, cpuAndMemory(cpu, "0"))
	pod.Spec.Affinity = provisioner.Affinity(provisioner.Owner{}, provisioner.Spec{Name: "ci"}, true)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
	return pod
}

func TestOnlyAnUnschedulablePodWithTheHardAffinityWaits(t *testing.T) {
	assert.Equal(t, "ci", trimPod(waitingJob("", "1")).waitsFor)
	for name, change := range map[string]func(*corev1.Pod){
		"not tried yet": func(p *corev1.Pod) { p.Status.Conditions = nil },
		"gated":         func(p *corev1.Pod) { p.Status.Conditions[0].Reason = corev1.PodReasonSchedulingGated },
		"preempting":    func(p *corev1.Pod) { p.Status.NominatedNodeName = "a" },
		"soft": func(p *corev1.Pod) {
			p.Spec.Affinity = provisioner.Affinity(provisioner.Owner{}, provisioner.Spec{}, false)
		},
	} {
		pod := waitingJob("", "1")
		change(pod)
		assert.False(t, trimPod(pod).waits, name)
	}
}

func TestAWaitingPodIsGivenUpOnlyAfterANodeWasThereForIt(t *testing.T) {
	type moment struct {
		minute int
		node   string // none, cold or warm
		total  int
	}
	for name, moments := range map[string][]moment{
		"no node comes":             {{0, "", 2}, {5000, "", 2}},
		"a warm node is not taken":  {{0, "", 2}, {5, "cold", 2}, {9, "warm", 2}, {10, "warm", 0}, {11, "", 0}, {5000, "", 0}},
		"a node never gets warm":    {{0, "cold", 2}, {59, "cold", 2}, {60, "cold", 0}},
		"other pods take each node": {{0, "warm", 2}, {1, "", 2}, {2, "warm", 2}, {3, "", 2}},
	} {
		t.Run(name, func(t *testing.T) {
			var waiting waitingPods
			spec, start := provisioner.Spec{Requests: nodeSized}, time.Unix(1e9, 0)
			pods := map[podName]*realPod{{"ns", "a"}: trimPod(waitingJob("a", "3")), {"ns", "b"}: trimPod(waitingJob("b", "1"))}
			for _, m := range moments {
				room := map[string]provisioner.Slots{}
				if m.node != "" {
					room["node"] = provisioner.Slots{Placeholders: 1, Warm: m.node == "warm"}
				}
				total, report := waiting.count(pods, spec, room, start.Add(time.Duration(m.minute)*time.Minute))
				assert.Equal(t, m.total, total, "minute %d", m.minute)
				assert.Len(t, report.Stuck, 2-m.total)
				assert.Equal(t, m.node != "" && total > 0, !report.RecheckAt.IsZero(), "minute %d", m.minute)
			}

			spec.Cache.Images = []string{"corrected"}
			total, _ := waiting.count(pods, spec, nil, start)
			assert.Equal(t, 2, total, "a changed pool tries again")
		})
	}
}
