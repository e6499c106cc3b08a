package metrics

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/pass/snapshot"
)

// Each line of the file is a name, a type and labels. A metric may gain labels.
func TestEveryReleasedMetricIsKept(t *testing.T) {
	families, err := withMoney(t, newReplica(snapshot.Daemon{Leading: true, ConfigLoadedAt: noon}, busyPool())).registry.Gather()
	require.NoError(t, err)
	current := map[string][]string{}
	for _, family := range families {
		words := []string{strings.ToLower(family.GetType().String())}
		for _, label := range family.GetMetric()[0].GetLabel() {
			words = append(words, label.GetName())
		}
		current[family.GetName()] = words
	}
	for line := range strings.Lines(read(t, "../../../test/release/testdata/metrics.txt")) {
		released := strings.Fields(line)
		assert.Subset(t, current[released[0]], released[1:], released[0])
	}
}
