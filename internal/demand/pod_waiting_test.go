package demand

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/provisioner"
)

func TestWaitingPodsKeepANodeThroughALongWarmUp(t *testing.T) {
	var spec provisioner.Spec
	spec.Warmup.Steps = []provisioner.WarmupStep{{Timeout: 2 * time.Hour}}
	pods := map[string]*cluster.Pod{"shop/llm": {}}
	cold := map[string]bool{"node": false}
	var waiting waitingPods
	start := time.Unix(1e9, 0)
	totalAfter := func(elapsed time.Duration) int {
		total, _ := waiting.count(pods, spec, cold, start.Add(elapsed))
		return total
	}

	assert.Equal(t, 1, totalAfter(0))
	assert.Equal(t, 1, totalAfter(2*time.Hour), "the step may still be running")
	assert.Equal(t, 0, totalAfter(3*time.Hour))
}

func waitingJob(name, cpu string) *corev1.Pod {
	pod := jobPod(name, cpuAndMemory(cpu, "0"))
	pod.Spec.Affinity = provisioner.Affinity(provisioner.Owner{}, provisioner.Spec{Name: "ci"}, true)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
	return pod
}

func TestOnlyAnUnschedulablePodWithTheHardAffinityWaits(t *testing.T) {
	ci := tallied{pool: "ci", waitingFor: labels.Everything()}
	assert.True(t, ci.isWaiting(cluster.PodOf(waitingJob("", "1"), "")))
	for name, change := range map[string]func(*corev1.Pod){
		"not tried yet": func(p *corev1.Pod) { p.Status.Conditions = nil },
		"gated":         func(p *corev1.Pod) { p.Status.Conditions[0].Reason = corev1.PodReasonSchedulingGated },
		"preempting":    func(p *corev1.Pod) { p.Status.NominatedNodeName = "a" },
		"for another pool": func(p *corev1.Pod) {
			p.Spec.Affinity = provisioner.Affinity(provisioner.Owner{}, provisioner.Spec{Name: "web"}, true)
		},
		"soft": func(p *corev1.Pod) {
			p.Spec.Affinity = provisioner.Affinity(provisioner.Owner{}, provisioner.Spec{}, false)
		},
	} {
		pod := waitingJob("", "1")
		change(pod)
		assert.False(t, ci.isWaiting(cluster.PodOf(pod, "")), name)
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
			pods := map[string]*cluster.Pod{"ns/a": cluster.PodOf(waitingJob("a", "3"), ""), "ns/b": cluster.PodOf(waitingJob("b", "1"), "")}
			for _, m := range moments {
				room := map[string]bool{}
				if m.node != "" {
					room["node"] = m.node == "warm"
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
