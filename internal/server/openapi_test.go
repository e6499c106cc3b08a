package server

import (
	"encoding/json"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var document = sync.OnceValues(func() (*openapi3.T, error) {
	text, err := json.Marshal(openAPI())
	if err != nil {
		return nil, err
	}
	return openapi3.NewLoader().LoadFromData(text)
})

// assertDocumented fails if an API route's answer has a status, a media type or a form that the document lacks.
func assertDocumented(t *testing.T, request *http.Request, got reply) {
	t.Helper()
	doc, err := document()
	require.NoError(t, err)
	paths := http.NewServeMux()
	for path := range doc.Paths.Map() {
		paths.Handle(path, paths)
	}
	_, path := paths.Handler(request)
	if path == "" || doc.Paths.Value(path).GetOperation(request.Method) == nil || got.header.Get("Content-Encoding") != "" {
		return
	}
	responses := doc.Paths.Value(path).GetOperation(request.Method).Responses
	response := responses.Value(strconv.Itoa(got.status))
	if got.status >= http.StatusBadRequest {
		response = responses.Default()
	}
	require.NotNil(t, response, "%s %s: status %d is not documented", request.Method, path, got.status)
	mediaType, _, _ := strings.Cut(got.header.Get("Content-Type"), ";")
	content := response.Value.Content[mediaType]
	require.NotNil(t, content, "%s %s: %s is not documented", request.Method, path, got.header.Get("Content-Type"))
	var body any = got.body
	if mediaType != "text/csv" {
		require.NoError(t, json.Unmarshal([]byte(got.body), &body))
	}
	assert.NoError(t, content.Schema.Value.VisitJSON(body), "%s %s", request.Method, path)
}

func TestTheServedDocumentIsValidOpenAPI(t *testing.T) {
	t.Parallel()
	got := start(t, twoPools).send("", http.MethodGet, openAPIPath, "")
	doc, err := openapi3.NewLoader().LoadFromData([]byte(got.body))
	require.NoError(t, err)
	require.NoError(t, doc.Validate(t.Context()))

	request := doc.Paths.Value(poolPath + "/holds").Post.RequestBody.Value.Content["application/json"].Schema.Value
	assert.NoError(t, request.VisitJSON(map[string]any{"nodeCount": 20.0, "ttl": "1h"}))
	assert.ErrorContains(t, request.VisitJSON(map[string]any{"nodeCount": 20.0}), "ttl")
	assert.Contains(t, doc.Components.Schemas["Status"].Value.Required, "desiredPods", "embedded fields are the status's own")
}

func TestTheManualListsEveryRoute(t *testing.T) {
	manual, err := os.ReadFile("../../docs/api.md")
	require.NoError(t, err)
	for _, route := range routes() {
		row := "| `" + route.method + " " + strings.Replace(route.path, poolPath+"/", ".../", 1) + "` | " + string(route.need.role) + " |"
		assert.True(t, strings.Contains(string(manual), row), "no row %s", row)
	}
}
