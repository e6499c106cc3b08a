package demand

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// podsOn has a pod of that size for each node named. An empty name is a pod with no node.
func podsOn(cpu string, nodes ...string) (pods []*cluster.Pod) {
	for i, node := range nodes {
		pod := jobPod(strconv.Itoa(i), cpuAndMemory(cpu, "0"))
		pod.Spec.NodeName = node
		pods = append(pods, cluster.PodOf(pod, ""))
	}
	return pods
}

func nodeOf(cpu string, placeholders int) *nodeRoom {
	allocatable := cpuAndMemory(cpu, "64Gi")
	allocatable[corev1.ResourcePods] = resource.MustParse("110")
	return &nodeRoom{fit.AmountsOf(allocatable), placeholders}
}

// tallyOf counts pods by each selector, or else by one that takes all.
func tallyOf(t *testing.T, profile corev1.ResourceList, nodes map[string]*nodeRoom, pods []*cluster.Pod, selectors ...string) *podTally {
	if selectors == nil {
		selectors = []string{""}
	}
	needs := Needs{Pool: config.Pool{Spec: provisioner.Spec{Requests: profile}}, Pods: map[string]labels.Selector{}}
	for _, text := range selectors {
		var err error
		needs.Pods[text], err = labels.Parse(text)
		require.NoError(t, err)
	}
	tally := &podTally{tallied: talliedOf(needs, []string{""}), places: map[string][]part{}, sums: map[figure]worth{}}
	places := map[string][]*cluster.Pod{}
	for _, pod := range pods {
		places[pod.Place()] = append(places[pod.Place()], pod)
	}
	for place, there := range places {
		tally.count(place, there, nodes[place])
	}
	return tally
}

var nodeSized = cpuAndMemory("3.5", "8Gi")

func TestAPodOnANodeCountsByThePlaceholdersThatItKeepsOff(t *testing.T) {
	nodes := map[string]*nodeRoom{
		"a": nodeOf("4", 0), "b": nodeOf("4", 0), "c": nodeOf("4", 0), "held": nodeOf("4", 1),
		"large": nodeOf("16", 0), "large, full": nodeOf("16", 4), "double": nodeOf("7", 0),
	}
	for name, c := range map[string]struct {
		pods []*cluster.Pod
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
		assert.Equal(t, c.want, tallyOf(t, nodeSized, nodes, c.pods).counts()[""], name)
	}
}

func TestSelectorsThatShareANodeShareItsRoom(t *testing.T) {
	pods := podsOn("1.1", "a", "a", "a", "b")
	for i, own := range []cluster.LabelSet{"x=", "x=", "y=", "x=,y="} {
		pods[i].LabelSet = own
	}
	assert.ElementsMatch(t, []scheduler.PodGroup{
		{Selectors: []string{"x"}, Count: 1}, {Selectors: []string{"y"}, Count: 0}, {Selectors: []string{"x", "y"}, Count: 1},
	}, tallyOf(t, nodeSized, map[string]*nodeRoom{"a": nodeOf("4", 0), "b": nodeOf("4", 0)}, pods, "x", "y").groups())
}
