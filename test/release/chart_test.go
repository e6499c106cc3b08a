package release

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// mayChange is true of what may differ in any release.
func mayChange(fact string) bool {
	has := func(part string) bool { return strings.Contains(fact, part) }
	if slices.ContainsFunc([]string{"helm.sh/chart", "app.kubernetes.io/version", ".description = "}, has) {
		return true
	}
	return !has("released-") && slices.ContainsFunc([]string{`"forewarm:`, "checksum", ".spec.groups[]", ".data."}, has)
}

func TestTheChartsValuesHaveTheSameEffect(t *testing.T) {
	for _, name := range []string{"default-values", "every-value", "own-objects"} {
		t.Run(name, func(t *testing.T) {
			manifests, err := testcluster.Helm("", "", "template", "forewarm", "deploy/helm/forewarm", "--namespace", "ops",
				"--values", "test/release/testdata/"+name+".yaml")
			require.NoError(t, err)
			var facts []string
			for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
				var object unstructured.Unstructured
				if err := documents.Decode(&object.Object); err != nil {
					require.ErrorIs(t, err, io.EOF)
					break
				}
				text, err := json.Marshal(object.Object)
				require.NoError(t, err)
				facts = append(facts, leaves(object.GetKind()+"/"+object.GetName()+" ", text)...)
			}
			assertKept(t, name+".txt", slices.DeleteFunc(facts, mayChange))
		})
	}
}
