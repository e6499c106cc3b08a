package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/config"
)

func TestOnlyWrittenTolerationsReplaceTheWorkloads(t *testing.T) {
	shape := Shape{Tolerations: []corev1.Toleration{{Key: "followed"}}}
	for fields, want := range map[string][]string{
		"":                                    {"followed"},
		"hardwareProfile: {computeKind: gpu}": {"nvidia.com/gpu", "followed"},
		"hardwareProfile: {computeKind: gpu}, tolerations: []":           {"nvidia.com/gpu"},
		"hardwareProfile: {computeKind: gpu}, tolerations: [{key: own}]": {"nvidia.com/gpu", "own"},
	} {
		file, err := config.Parse("f.yaml", []byte("pools: [{name: p, workload: {kind: Deployment, name: w}, "+fields+"}]"))
		require.NoError(t, err)
		pool, problems := file.Resolve("p", nil)
		require.Empty(t, problems)
		var keys []string
		for _, toleration := range shape.Fill(pool).Spec.Tolerations {
			keys = append(keys, toleration.Key)
		}
		assert.Equal(t, want, keys, fields)
	}
}
