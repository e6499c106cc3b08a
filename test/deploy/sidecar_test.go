package deploy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExtraContainersRunBesideTheDaemon(t *testing.T) {
	containers := daemonPod(t, "extraContainers: [{name: proxy, image: example.org/proxy:1, args: [--port=9090]}]").Spec.Containers
	require.Len(t, containers, 2)
	assert.Equal(t, "forewarm", containers[0].Name)
	assert.Equal(t, []string{"--port=9090"}, containers[1].Args)
}
