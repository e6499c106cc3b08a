package demand

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/forewarm/forewarm/provisioner"
)

func TestWaitingPodsKeepANodeThroughALongWarmUp(t *testing.T) {
	var spec provisioner.Spec
	spec.Warmup.Steps = []provisioner.WarmupStep{{Timeout: 2 * time.Hour}}
	pods := map[podName]*realPod{{"shop", "llm"}: {waits: true}}
	cold := map[string]provisioner.Slots{"node": {Capacity: 1, Placeholders: 1}}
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
