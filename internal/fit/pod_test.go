package fit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestRequestsAreWhatTheSchedulerReserves(t *testing.T) {
	for name, c := range map[string]struct {
		pod  string
		want string
	}{
		"a limit stands in for a request": {
			`containers: [{resources: {requests: {cpu: 1}, limits: {cpu: 4, nvidia.com/gpu: 1}}}]`, "{cpu: 1, nvidia.com/gpu: 1}"},
		"a large init container decides": {
			`{initContainers: [{resources: {requests: {cpu: 3}}}], containers: [{resources: {requests: {cpu: 1}}}]}`, "{cpu: 3}"},
		"sidecars and overhead add": {
			`{overhead: {cpu: 250m}, initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}], containers: [{resources: {requests: {cpu: 2}}}]}`,
			"{cpu: 3250m}"},
		"the pod's own requests win": {
			`{resources: {requests: {cpu: 8}, limits: {memory: 1Gi}}, containers: [{resources: {requests: {cpu: 2}}}]}`, "{cpu: 8, memory: 1Gi}"},
		"zero is no request": {`containers: [{resources: {requests: {cpu: 0}}}]`, "{}"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, amounts(t, c.want), PodOf(parse[corev1.PodSpec](t, c.pod)).Requests)
		})
	}
}

func amounts(t *testing.T, text string) Amounts {
	return AmountsOf(parse[corev1.ResourceList](t, text))
}

func TestHowManyStayWithinLimits(t *testing.T) {
	for limits, want := range map[string]struct {
		count    int
		scarcest corev1.ResourceName
	}{
		"{cpu: 300m}":           {3, "cpu"},
		"{cpu: 299m}":           {2, "cpu"},
		"{cpu: 1, memory: 2Gi}": {2, "memory"},
		"{cpu: 0}":              {0, "cpu"},
		"{memory: 7Ei}":         {Unlimited, "memory"},
		"{nvidia.com/gpu: 0}":   {Unlimited, ""},
	} {
		count, scarcest := Under(amounts(t, "{cpu: 100m, memory: 1Gi}"), amounts(t, limits))
		assert.Equal(t, want.count, count, limits)
		assert.Equal(t, want.scarcest, scarcest, limits)
	}
}

func TestTheSizeThatFillsANode(t *testing.T) {
	plain, withDevice := Pod{Requests: amounts(t, "{cpu: 100m}")}, Pod{Requests: amounts(t, "{example.com/fpga: 1}")}
	node := amounts(t, "{cpu: 4, memory: 8Gi, pods: 2, ephemeral-storage: 1Ti, nvidia.com/gpu: 1, example.com/fpga: 2}")
	agent := amounts(t, "{cpu: 250m}")
	assert.Equal(t, amounts(t, "{cpu: 3750m, memory: 8Gi, nvidia.com/gpu: 1}"), plain.Filling(Free(node, agent)))
	assert.Equal(t, amounts(t, "{cpu: 4, memory: 8Gi, nvidia.com/gpu: 1, example.com/fpga: 2}"), withDevice.Filling(node))
	assert.Nil(t, withDevice.Filling(amounts(t, "{cpu: 4, memory: 8Gi, pods: 2}")), "its device has not appeared")
	assert.Nil(t, plain.Filling(Free(node, agent, agent)), "no slot is left")

	least, most := Extremes([]Amounts{amounts(t, "{cpu: 4, memory: 32Gi}"), amounts(t, "{cpu: 8, memory: 16Gi, nvidia.com/gpu: 1}")})
	assert.Equal(t, amounts(t, "{cpu: 4, memory: 16Gi}"), least)
	assert.Equal(t, amounts(t, "{cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}"), most)
}
