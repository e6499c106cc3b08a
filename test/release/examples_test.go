package release

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// examples has the flags that name each example's files, by the example's name.
func examples(t *testing.T) map[string][]string {
	const folder = "testdata/examples/"
	platform := folder + "teams/platform/forewarm.yaml"
	all := map[string][]string{
		"teams":      {"--config", platform, "--warm-pools", folder + "teams/search"},
		"keda-scale": {"--config", platform, "--warm-pools", folder + "keda-scale"},
	}
	for _, pattern := range []string{"*.yaml", "*/forewarm.yaml"} {
		paths, err := filepath.Glob(folder + pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			all[strings.TrimPrefix(path, folder)] = []string{"--config", path}
		}
	}
	return all
}

func TestTheExamplesPlanTheSameCounts(t *testing.T) {
	var facts []string
	for example, files := range examples(t) {
		forewarm(t, append([]string{"validate"}, files...)...)
		var steps []struct {
			Pool, At string
			Count    int
		}
		plan := forewarm(t, append([]string{"plan", "--from", "2026-12-21", "--for", "3w", "--output", "json"}, files...)...)
		require.NoError(t, json.Unmarshal(plan, &steps))
		for _, step := range steps {
			facts = append(facts, fmt.Sprintf("%s: %s has %d at %s", example, step.Pool, step.Count, step.At))
		}
	}
	assertKept(t, "plans.txt", facts)
}

// Users select on labels, and the rest decides what a placeholder costs and where it runs.
var promised = regexp.MustCompile(`\.(labels|matchLabels|requests|nodeSelector)\.|\.(replicas|priorityClassName) =`)

func TestTheExamplesRenderTheSameObjects(t *testing.T) {
	var facts []string
	for example, files := range examples(t) {
		if example == "percentage.yaml" || example == "gpu-inference/forewarm.yaml" {
			continue // it follows a workload, which needs a cluster
		}
		var list struct{ Items []json.RawMessage }
		rendered := forewarm(t, append([]string{"render", "--namespace", "ops", "--at", "2027-01-04T12:00", "--output", "json"}, files...)...)
		require.NoError(t, json.Unmarshal(rendered, &list))
		for _, item := range list.Items {
			var object unstructured.Unstructured
			require.NoError(t, object.UnmarshalJSON(item))
			name := fmt.Sprintf("%s: %s/%s ", example, object.GetKind(), object.GetName())
			facts = append(facts, slices.DeleteFunc(leaves(name, item), func(fact string) bool { return !promised.MatchString(fact) })...)
		}
	}
	assertKept(t, "objects.txt", facts)
}
