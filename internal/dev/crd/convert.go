package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/forewarm/forewarm/internal/pool/boundary"
	"github.com/forewarm/forewarm/internal/pool/schema"
)

// structural is the part of OpenAPI that a CRD may use.
type structural struct {
	Description string   `json:"description,omitempty"`
	Type        string   `json:"type,omitempty"`
	Nullable    bool     `json:"nullable,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	Default     *int     `json:"default,omitempty"`
	Pattern     string   `json:"pattern,omitempty"`
	Minimum     *float64 `json:"minimum,omitempty"`
	Maximum     *float64 `json:"maximum,omitempty"`

	Required             []string               `json:"required,omitempty"`
	Properties           map[string]*structural `json:"properties,omitempty"`
	AdditionalProperties *structural            `json:"additionalProperties,omitempty"`
	Items                *structural            `json:"items,omitempty"`

	// Untyped is for a field of several types, which a structural schema cannot describe. The daemon checks those.
	Untyped bool `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
}

// A converter turns the editor's schema of a pool into a CRD's.
type converter struct {
	source gjson.Result
}

func (c *converter) spec() *structural {
	spec := c.convert("", c.source.Get("$defs.pool"))
	spec.Description, spec.Required = "A pool's fields, and calendars of its own.", nil
	spec.Properties["calendars"] = c.field("calendars", c.source.Get("properties.calendars"))
	// /scale cannot be read without it. Other defaults are left to the daemon, which tells unset from zero.
	spec.Properties["nodeCount"].Default = new(0)
	return spec
}

// keywords lays a node's own keywords over those of its $ref.
func (c *converter) keywords(node gjson.Result) map[string]gjson.Result {
	all := map[string]gjson.Result{}
	if name, refers := strings.CutPrefix(node.Map()["$ref"].Str, "#/$defs/"); refers {
		all = c.keywords(c.source.Get("$defs." + name))
	}
	for key, content := range node.Map() {
		all[key] = content
	}
	return all
}

func (c *converter) field(path string, node gjson.Result) *structural {
	field := c.convert(path, node)
	rule := schema.Fields[path].WarmPool
	if fallback := c.keywords(node)["default"]; fallback.Exists() {
		field.Description += fmt.Sprintf(" The default is %s.", fallback)
	}
	if rule.Class == boundary.Never {
		// It stays in the CRD, so that a client which does not validate is told of it. The API server would drop it silently.
		field = &structural{Untyped: true}
	}
	field.Description = strings.TrimSpace(field.Description + " " + rule.String())
	return field
}

func (c *converter) convert(path string, node gjson.Result) *structural {
	keywords := c.keywords(node)
	out := &structural{Description: keywords["description"].Str}
	out.Type, out.Nullable = typeOf(keywords)
	switch out.Type {
	case "":
		out.Untyped = true
	case "array":
		out.Items = c.convert(path, keywords["items"])
	case "object":
		c.object(path, keywords, out)
	default:
		out.Pattern, out.Minimum, out.Maximum = keywords["pattern"].Str, number(keywords["minimum"]), number(keywords["maximum"])
		for _, choice := range keywords["enum"].Array() {
			out.Enum = append(out.Enum, choice.Str)
		}
	}
	return out
}

func (c *converter) object(path string, keywords map[string]gjson.Result, out *structural) {
	for _, name := range keywords["required"].Array() {
		out.Required = append(out.Required, name.Str)
	}
	switch rest := keywords["additionalProperties"]; {
	case keywords["properties"].Exists():
		out.Properties, out.Untyped = map[string]*structural{}, rest.Type != gjson.False
		for name, property := range keywords["properties"].Map() {
			out.Properties[name] = c.field(schema.Child(path, name), property)
		}
	case rest.IsObject():
		out.AdditionalProperties = c.convert(path+".*", rest)
	default:
		out.Untyped = true
	}
}

// typeOf is empty unless there is one type, null aside.
func typeOf(keywords map[string]gjson.Result) (name string, nullable bool) {
	types := map[string]bool{}
	for _, one := range keywords["type"].Array() {
		types[one.Str] = true
	}
	for _, choice := range keywords["enum"].Array() {
		if choice.Type != gjson.String {
			return "", false
		}
		types["string"] = true
	}
	nullable = types["null"]
	if delete(types, "null"); len(types) == 1 {
		name = slices.Collect(maps.Keys(types))[0]
	}
	return name, nullable
}

func number(keyword gjson.Result) *float64 {
	if !keyword.Exists() {
		return nil
	}
	return &keyword.Num
}
