package release

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forewarm/forewarm/config"
)

func examples(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/examples/*.yaml")
	require.NoError(t, err)
	return paths
}

func TestEveryConfigFieldIsStillRead(t *testing.T) {
	_, err := config.Load("testdata/everything.yaml")
	assert.NoError(t, err)
}

func TestTheExamplesPlanTheSameCounts(t *testing.T) {
	var facts []string
	for _, path := range examples(t) {
		forewarm(t, "validate", "--config", path)
		var steps []struct {
			Pool, At string
			Count    int
		}
		require.NoError(t, json.Unmarshal(forewarm(t, "plan", "--config", path, "--from", "2026-12-21", "--for", "3w", "--output", "json"), &steps))
		for _, step := range steps {
			facts = append(facts, fmt.Sprintf("%s: %s has %d at %s", filepath.Base(path), step.Pool, step.Count, step.At))
		}
	}
	assertKept(t, "plans.txt", facts)
}

// Users select on labels, and the rest decides what a placeholder costs and where it runs.
var promised = regexp.MustCompile(`\.(labels|matchLabels|requests|nodeSelector)\.|\.(replicas|priorityClassName) =`)

func TestTheExamplesRenderTheSameObjects(t *testing.T) {
	var facts []string
	for _, path := range examples(t) {
		if filepath.Base(path) == "percentage.yaml" {
			continue // it follows a workload, which needs a cluster
		}
		var list struct{ Items []json.RawMessage }
		require.NoError(t, json.Unmarshal(forewarm(t, "render", "--config", path, "--namespace", "ops", "--at", "2027-01-04T12:00", "--output", "json"), &list))
		for _, item := range list.Items {
			var object unstructured.Unstructured
			require.NoError(t, object.UnmarshalJSON(item))
			name := fmt.Sprintf("%s: %s/%s ", filepath.Base(path), object.GetKind(), object.GetName())
			facts = append(facts, slices.DeleteFunc(leaves(name, item), func(fact string) bool { return !promised.MatchString(fact) })...)
		}
	}
	assertKept(t, "objects.txt", facts)
}
