package release

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// The server derives its OpenAPI document from its routes and their Go types, so the document stands for both.
func TestEveryRouteAndJSONFieldIsKept(t *testing.T) {
	daemon := testcluster.Forewarm(t, testcluster.DaemonOptions{Config: "testdata/examples/weekdays.yaml", Args: []string{"--dry-run"}})
	get := func(path string) string {
		status, body, err := scene.Send(t.Context(), http.MethodGet, daemon.URL+path, "")
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, status, path)
		return body
	}
	for _, path := range []string{"/", "/healthz", "/readyz", "/metrics"} {
		get(path)
	}
	document, err := openapi3.NewLoader().LoadFromData([]byte(get("/api/v1/openapi.json")))
	require.NoError(t, err)

	var facts []string
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			facts = append(facts, operationFacts(method+" "+path, operation)...)
		}
	}
	assertKept(t, "routes.txt", facts)
}

func operationFacts(route string, operation *openapi3.Operation) []string {
	facts := []string{route + " is " + operation.OperationID + ". " + operation.Description}
	for _, parameter := range operation.Parameters {
		facts = append(facts, fmt.Sprintf("%s takes %s in the %s", route, parameter.Value.Name, parameter.Value.In))
	}
	if body := operation.RequestBody; body != nil {
		facts = append(facts, schemaFacts(route+" body", body.Value.Content["application/json"].Schema, true)...)
	}
	for status, response := range operation.Responses.Map() {
		for mediaType, content := range response.Value.Content {
			facts = append(facts, fmt.Sprintf("%s answers %s as %s", route, status, mediaType))
			name := operation.OperationID + " answer"
			if status == "default" {
				name = "problem"
			}
			facts = append(facts, schemaFacts(name, content.Schema, false)...)
		}
	}
	return facts
}

// schemaFacts names fields by their place, since a Go type may be renamed. A request may not need more fields than before,
// and an answer may not promise fewer.
func schemaFacts(path string, ref *openapi3.SchemaRef, isRequest bool) (facts []string) {
	if ref == nil {
		return nil
	}
	schema := ref.Value
	if len(schema.AllOf) > 0 {
		return schemaFacts(path, schema.AllOf[0], isRequest)
	}
	facts = append(facts, fmt.Sprintf("%s is %v", path, schema.Type.Slice()))
	for _, word := range schema.Enum {
		facts = append(facts, fmt.Sprintf("%s may be %v", path, word))
	}
	if isRequest && len(schema.Properties) > 0 {
		facts = append(facts, fmt.Sprintf("%s needs only [%s]", path, strings.Join(slices.Sorted(slices.Values(schema.Required)), " ")))
	}
	for name, property := range schema.Properties {
		facts = append(facts, schemaFacts(path+"."+name, property, isRequest)...)
		if !isRequest && slices.Contains(schema.Required, name) {
			facts = append(facts, path+"."+name+" is always there")
		}
	}
	return slices.Concat(facts, schemaFacts(path+"[]", schema.Items, isRequest), schemaFacts(path+".*", schema.AdditionalProperties.Schema, isRequest))
}
