package store

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/internal/wait"
)

func TestStartsFormat1(t *testing.T) {
	text, err := os.ReadFile("testdata/starts-format-1.yaml")
	require.NoError(t, err)
	var configMap corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(text, &configMap))
	kind := Kind[[]wait.Start]{Format: startsFormat, Key: NewColdStarts(nil, "home", "forewarm").key, Decode: decodeStarts}

	item := kind.Read(&configMap)
	require.NoError(t, item.Err)
	written, err := json.Marshal(item.Value)
	require.NoError(t, err)
	assert.Equal(t, "ci", item.Key)
	assert.JSONEq(t, configMap.Data["starts"], string(written))

	configMap.Data["starts"] = "[{"
	assert.Error(t, kind.Read(&configMap).Err)
}
