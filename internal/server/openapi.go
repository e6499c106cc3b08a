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

	"github.com/forewarm/forewarm/internal/api"
)

// object is a part of the OpenAPI document.
type object = map[string]any

// openAPI is derived from the routes and their Go types, so that it cannot drift from them.
var openAPI = sync.OnceValue(func() object {
	known := schemas{}
	paths := map[string]object{}
	for _, route := range routes() {
		if paths[route.path] == nil {
			paths[route.path] = object{}
		}
		paths[route.path][strings.ToLower(route.method)] = known.operation(route)
	}
	return object{
		"openapi":  "3.0.3",
		"info":     object{"title": "Forewarm", "version": "v1", "description": "Ask for warm capacity, and manage pools. Answers may gain fields."},
		"paths":    paths,
		"security": []object{{"bearer": []string{}}},
		"components": object{
			"schemas":         known,
			"securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}},
		},
	}
})

// schemas has each named struct that has been met.
type schemas map[string]object

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (s schemas) operation(r route) object {
	text := object{"type": "string"}
	parameters := []object{}
	for _, match := range pathParameter.FindAllStringSubmatch(r.path, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": text})
	}
	for _, p := range r.query {
		parameters = append(parameters, object{"name": p.name, "in": "query", "description": p.doc, "schema": text})
	}
	responses := object{"default": object{"description": "A problem", "content": s.content(reflect.TypeFor[api.Problem](), api.ProblemContentType)}}
	for _, status := range r.statuses() {
		responses[strconv.Itoa(status)] = object{"description": http.StatusText(status), "content": s.content(r.answer.returns, "application/json")}
	}
	operation := object{
		"operationId": r.name, "summary": r.summary, "description": fmt.Sprintf("Needs the %s role.", r.need.role),
		"parameters": parameters, "responses": responses,
	}
	if r.request != nil {
		operation["requestBody"] = object{"required": true, "content": s.content(r.request, "application/json")}
	}
	return operation
}

func (s schemas) content(t reflect.Type, mediaType string) object {
	return object{mediaType: object{"schema": s.of(t)}}
}

func (s schemas) of(t reflect.Type) object {
	switch t {
	case reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case reflect.TypeFor[metav1.Time]():
		return object{"type": "string", "format": "date-time", "nullable": true}
	case reflect.TypeFor[json.RawMessage]():
		return object{"nullable": true}
	case reflect.TypeFor[corev1.Affinity]():
		return object{"type": "object", "description": "A pod's affinity, as Kubernetes defines it."}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Slice:
		return object{"type": "array", "items": s.of(t.Elem())}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case reflect.Struct:
		if s[t.Name()] == nil {
			s[t.Name()] = s.ofStruct(t)
		}
		return object{"$ref": "#/components/schemas/" + t.Name()}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float32, reflect.Float64:
		return object{"type": "number"}
	default:
		return object{"type": "integer"}
	}
}

func (s schemas) ofStruct(t reflect.Type) object {
	properties := object{}
	var required []string
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		schema := s.of(field.Type)
		if doc := field.Tag.Get("doc"); doc != "" {
			if schema["$ref"] != nil {
				schema = object{"allOf": []object{schema}} // nothing may stand beside a reference
			}
			schema["description"] = doc
		}
		if words := field.Tag.Get("enum"); words != "" {
			schema["enum"] = strings.Split(words, ",")
		}
		if !strings.HasPrefix(options, "omit") {
			required = append(required, name)
			if field.Type.Kind() == reflect.Pointer {
				schema["nullable"] = true
			}
		}
		properties[name] = schema
	}
	schema := object{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}
