package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/server/api"
)

// openAPIDocument and its parts are as much of OpenAPI 3.0 as the routes need.
type openAPIDocument struct {
	OpenAPI    string                          `json:"openapi"`
	Info       map[string]string               `json:"info"`
	Paths      map[string]map[string]operation `json:"paths"`
	Security   []map[string][]string           `json:"security"`
	Components components                      `json:"components"`
}

type components struct {
	Schemas         schemas                      `json:"schemas"`
	SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
}

type operation struct {
	ID          string               `json:"operationId"`
	Summary     string               `json:"summary"`
	Description string               `json:"description"`
	Parameters  []operationParameter `json:"parameters"`
	RequestBody *payload             `json:"requestBody,omitempty"`
	Responses   map[string]payload   `json:"responses"`
}

type operationParameter struct {
	Name        string     `json:"name"`
	In          string     `json:"in"`
	Description string     `json:"description,omitempty"`
	Required    bool       `json:"required,omitempty"`
	Schema      jsonSchema `json:"schema"`
}

// payload is a request's body or a response.
type payload struct {
	Description string           `json:"description,omitempty"`
	Required    bool             `json:"required,omitempty"`
	Content     map[string]media `json:"content"`
}

type media struct {
	Schema jsonSchema `json:"schema"`
}

// openAPI is derived from the routes and their Go types, so that it cannot drift from them.
var openAPI = sync.OnceValue(func() openAPIDocument {
	known, paths := schemas{}, map[string]map[string]operation{}
	for _, route := range routes() {
		if paths[route.path] == nil {
			paths[route.path] = map[string]operation{}
		}
		paths[route.path][strings.ToLower(route.method)] = operationOf(route, known)
	}
	return openAPIDocument{
		OpenAPI:    "3.0.3",
		Info:       map[string]string{"title": "Forewarm", "version": "v1", "description": "Ask for warm capacity, and manage pools. Answers may gain fields."},
		Paths:      paths,
		Security:   []map[string][]string{{"bearer": {}}},
		Components: components{known, map[string]map[string]string{"bearer": {"type": "http", "scheme": "bearer"}}},
	}
})

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func operationOf(r route, known schemas) operation {
	content := func(t reflect.Type, mediaType string) map[string]media {
		return map[string]media{mediaType: {known.of(t)}}
	}
	o := operation{
		ID: r.name, Summary: r.summary, Description: fmt.Sprintf("Needs the %s role.", r.need.role), Parameters: []operationParameter{},
		Responses: map[string]payload{"default": {Description: "A problem", Content: content(reflect.TypeFor[api.Problem](), api.ProblemContentType)}},
	}
	for _, match := range pathParameter.FindAllStringSubmatch(r.path, -1) {
		o.Parameters = append(o.Parameters, operationParameter{Name: match[1], In: "path", Required: true, Schema: jsonSchema{Type: "string"}})
	}
	for _, p := range r.query {
		o.Parameters = append(o.Parameters, operationParameter{Name: p.name, In: "query", Description: p.doc, Schema: jsonSchema{Type: "string"}})
	}
	for _, status := range r.statuses() {
		o.Responses[strconv.Itoa(status)] = payload{Description: http.StatusText(status), Content: content(r.answer.returns, "application/json")}
	}
	if r.takes("output") {
		o.Responses["200"].Content["text/csv"] = media{jsonSchema{Type: "string"}}
	}
	if r.request != nil {
		o.RequestBody = &payload{Required: true, Content: content(r.request, "application/json")}
	}
	return o
}

// jsonSchema is OpenAPI's description of a Go type's JSON form.
type jsonSchema struct {
	Ref         string                `json:"$ref,omitempty"`
	AllOf       []jsonSchema          `json:"allOf,omitempty"`
	Type        string                `json:"type,omitempty"`
	Format      string                `json:"format,omitempty"`
	Description string                `json:"description,omitempty"`
	Nullable    bool                  `json:"nullable,omitempty"`
	Enum        []string              `json:"enum,omitempty"`
	Items       *jsonSchema           `json:"items,omitempty"`
	Values      *jsonSchema           `json:"additionalProperties,omitempty"`
	Properties  map[string]jsonSchema `json:"properties,omitempty"`
	Required    []string              `json:"required,omitempty"`
}

// schemas has each named struct that has been met.
type schemas map[string]jsonSchema

func (s schemas) of(t reflect.Type) jsonSchema {
	switch t {
	case reflect.TypeFor[time.Time]():
		return jsonSchema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[metav1.Time]():
		return jsonSchema{Type: "string", Format: "date-time", Nullable: true}
	case reflect.TypeFor[json.RawMessage]():
		return jsonSchema{Nullable: true}
	case reflect.TypeFor[corev1.Affinity]():
		return jsonSchema{Type: "object", Description: "A pod's affinity, as Kubernetes defines it."}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Slice:
		return jsonSchema{Type: "array", Items: new(s.of(t.Elem()))}
	case reflect.Map:
		return jsonSchema{Type: "object", Values: new(s.of(t.Elem()))}
	case reflect.Struct:
		if _, met := s[t.Name()]; !met {
			s[t.Name()] = s.ofStruct(t)
		}
		return jsonSchema{Ref: "#/components/schemas/" + t.Name()}
	case reflect.String:
		return jsonSchema{Type: "string"}
	case reflect.Bool:
		return jsonSchema{Type: "boolean"}
	case reflect.Float32, reflect.Float64:
		return jsonSchema{Type: "number"}
	default:
		return jsonSchema{Type: "integer"}
	}
}

func (s schemas) ofStruct(t reflect.Type) jsonSchema {
	whole := jsonSchema{Type: "object", Properties: map[string]jsonSchema{}}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		property := s.of(field.Type)
		if doc := field.Tag.Get("doc"); doc != "" {
			if property.Ref != "" {
				property = jsonSchema{AllOf: []jsonSchema{property}} // nothing may stand beside a reference
			}
			property.Description = doc
		}
		if words := field.Tag.Get("enum"); words != "" {
			property.Enum = strings.Split(words, ",")
		}
		if !strings.HasPrefix(options, "omit") {
			whole.Required = append(whole.Required, name)
			property.Nullable = property.Nullable || field.Type.Kind() == reflect.Pointer
		}
		whole.Properties[name] = property
	}
	return whole
}
