package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../deploy/forewarm.schema.json")
	require.NoError(t, err)
	return schema
}

func decode(t *testing.T, text []byte) (document any) {
	t.Helper()
	require.NoError(t, yaml.Unmarshal(text, &document))
	return document
}

func decodeFile(t *testing.T, path string) any {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return decode(t, text)
}

func parseDocument(t *testing.T, document any) (*File, error) {
	t.Helper()
	text, err := json.Marshal(document)
	require.NoError(t, err)
	return Parse("f.yaml", text)
}

// walk visits each mapping of a document for which the schema lists fields.
func walk(schema *jsonschema.Schema, document any, visit func(*jsonschema.Schema, map[string]any)) {
	if schema == nil {
		return
	}
	for _, other := range append([]*jsonschema.Schema{schema.Ref}, schema.AnyOf...) {
		walk(other, document, visit)
	}
	switch document := document.(type) {
	case []any:
		for _, item := range document {
			walk(schema.Items2020, item, visit)
		}
	case map[string]any:
		if schema.Properties != nil {
			visit(schema, document)
		}
		rest, _ := schema.AdditionalProperties.(*jsonschema.Schema)
		for _, key := range slices.Sorted(maps.Keys(document)) {
			walk(schema.Properties[key], document[key], visit)
			walk(rest, document[key], visit)
		}
	}
}

func TestTheSchemaListsExactlyTheParsersFields(t *testing.T) {
	const unknown = "qqqqqqqqqqqq"
	defer func(most int) { mostFieldsListed = most }(mostFieldsListed)
	mostFieldsListed = 1000
	document := decodeFile(t, "testdata/everything.yaml")
	unused := map[string]bool{}
	walk(compileSchema(t), document, func(schema *jsonschema.Schema, mapping map[string]any) {
		// The fix for a key that is like no other lists the known ones.
		mapping[unknown] = 1
		_, err := parseDocument(t, document)
		delete(mapping, unknown)
		require.Error(t, err, schema.Location)
		_, known, _ := strings.Cut(err.Error(), "use one of: ")
		assert.ElementsMatch(t, strings.Split(known, ", "), slices.Collect(maps.Keys(schema.Properties)), schema.Location)
		assert.Equal(t, false, schema.AdditionalProperties, schema.Location)

		for key, field := range schema.Properties {
			if _, seen := unused[field.Location]; !seen || mapping[key] != nil {
				unused[field.Location] = mapping[key] == nil
			}
		}
	})
	maps.DeleteFunc(unused, func(_ string, isUnused bool) bool { return !isUnused })
	assert.Empty(t, unused, "testdata/everything.yaml should use every field")
}

func TestTheSchemasDefaultsChoicesAndRequirementsAreTheParsers(t *testing.T) {
	document := decodeFile(t, "testdata/everything.yaml")
	outcome := func() string {
		file, err := parseDocument(t, document)
		if err != nil {
			return err.Error()
		}
		pools := []Pool{}
		for _, name := range file.PoolNames() {
			pools = append(pools, resolve(t, file, name, ""))
		}
		text, err := json.Marshal([]any{file, file.timezone.String(), pools})
		require.NoError(t, err)
		return string(text)
	}
	checked := map[string]bool{}
	walk(compileSchema(t), document, func(schema *jsonschema.Schema, mapping map[string]any) {
		for key, field := range schema.Properties {
			written, isWritten := mapping[key]
			if !isWritten || checked[field.Location] {
				continue
			}
			checked[field.Location] = true
			delete(mapping, key)
			without := outcome()
			if slices.Contains(schema.Required, key) {
				assert.Contains(t, without, "."+key+": ", "%s is required", field.Location)
			}
			if field.Default != nil {
				mapping[key] = *field.Default
				assert.Equal(t, without, outcome(), "the default of %s", field.Location)
			}
			if field.Enum != nil {
				for _, mapping[key] = range field.Enum.Values {
					assert.NotContains(t, outcome(), "is not a known value", field.Location)
				}
			}
			mapping[key] = written
		}
	})
}

func TestTheSchemaAcceptsTheExamples(t *testing.T) {
	schema := compileSchema(t)
	paths, err := filepath.Glob("../examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range append(paths, "testdata/everything.yaml") {
		assert.NoError(t, schema.Validate(decodeFile(t, path)), path)
	}
}

func TestTheSchemaCatchesCommonMistakes(t *testing.T) {
	schema := compileSchema(t)
	require.NoError(t, schema.Validate(decode(t, []byte(withPool("leadTime: 1d")))))
	for _, line := range []string{"nodeCont: 1", "nodeCount: 2.9", "leadTime: 600", "limits: {memory: 8GB}", "backend: other", "triggers: [{name: a}]", "windows: [{cron: a}]"} {
		assert.Error(t, schema.Validate(decode(t, []byte(withPool(line)))), line)
	}
}

func TestTheReferenceListsExactlyTheSchemasFields(t *testing.T) {
	// These are Kubernetes' own types, which the reference only names.
	borrowed := regexp.MustCompile(`toleration|nodeAffinity|nodeSelectorTerm|nodeRequirement|labelSelector|imagePullSecrets`)
	fields := map[string]bool{}
	walk(compileSchema(t), decodeFile(t, "testdata/everything.yaml"), func(schema *jsonschema.Schema, _ map[string]any) {
		for key := range schema.Properties {
			if !borrowed.MatchString(schema.Location) {
				fields[key] = true
			}
		}
	})
	page, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	documented := map[string]bool{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([\\w.\\[\\]]+)` \\|").FindAllStringSubmatch(string(page), -1) {
		documented[row[1][strings.LastIndex(row[1], ".")+1:]] = true
	}
	assert.Equal(t, slices.Sorted(maps.Keys(fields)), slices.Sorted(maps.Keys(documented)))
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	for _, name := range []string{"configuration.md", "schedules.md"} {
		page, err := os.ReadFile("../docs/" + name)
		require.NoError(t, err)
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(page), -1)
		require.NotEmpty(t, blocks)
		for i, block := range blocks {
			_, err := Parse(fmt.Sprintf("%s, example %d", name, i+1), []byte(block[1]))
			assert.NoError(t, err)
		}
	}
}
