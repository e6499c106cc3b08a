package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/pool/boundary"
)

const root = "../../.."

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	files, _, err := generate(root)
	require.NoError(t, err)
	for path, want := range files {
		got, err := os.ReadFile(filepath.Join(root, path))
		require.NoError(t, err)
		assert.True(t, string(want) == string(got), "%s is out of date: go run ./internal/dev/crd", path)
	}
}

func TestEveryFieldOfTheSchemaHasARuleForWarmPools(t *testing.T) {
	// These are Kubernetes' own types, and none of their fields reaches outside a pod's namespace.
	whole := []string{"tolerations", "nodeAffinity", "podSelector", "imagePullSecrets", "topologySpreadConstraints"}
	covered := func(path string) bool {
		for parent := path; strings.Contains(parent, "."); {
			parent = parent[:strings.LastIndex(parent, ".")]
			if class := boundary.Rules[parent].Class; class == boundary.Never || class == boundary.Warmup || slices.Contains(whole, parent) {
				return true
			}
		}
		return false
	}
	_, paths, err := generate(root)
	require.NoError(t, err)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		assert.True(t, covered(path) || boundary.Rules[path].Class != boundary.Unclassified, "%s needs a line in internal/pool/boundary/rules.go", path)
	}
	for path := range boundary.Rules {
		assert.True(t, paths[strings.TrimSuffix(path, ".*")], "the schema has no field %s", path)
	}
}
