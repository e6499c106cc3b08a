package server

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
