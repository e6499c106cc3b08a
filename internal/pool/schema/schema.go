// Package schema reads what deploy/forewarm.schema.json says of each of a pool's fields.
package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/forewarm/forewarm/deploy"
	"github.com/forewarm/forewarm/internal/pool/boundary"
)

// A Field is one of a pool's fields, at any depth.
type Field struct {
	// WarmPool is the field's x-warmPool. It does not come through a $ref, so that a new field starts with no rule.
	WarmPool boundary.Rule
	// Platform is its x-platform: an administrator of only some pools cannot set it.
	Platform bool
	// IsMap is set if the user chooses its keys.
	IsMap bool
	// HasParts is set if the schema names fields anywhere beneath it.
	HasParts bool
}

// Fields has a pool's fields and a WarmPool's calendars, by their paths.
// A path has no list indexes, and * stands for a key that the user chooses.
var Fields = read(deploy.Schema)

// Child is the path of a key under a field.
func Child(path, key string) string {
	if Fields[path].IsMap {
		key = "*"
	}
	// A key with a dot must not pass for a nested field.
	return strings.TrimPrefix(path+"."+strings.ReplaceAll(key, ".", " "), ".")
}

// Paths lists the fields that match, in order.
func Paths(matches func(Field) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(Fields)), func(path string) bool { return !matches(Fields[path]) })
}

type reader struct {
	definitions map[string]gjson.Result
	fields      map[string]Field
}

func read(document string) map[string]Field {
	r := reader{definitions: gjson.Get(document, "$defs").Map(), fields: map[string]Field{}}
	r.parts("", r.definitions["pool"], &Field{})
	r.field("calendars", gjson.Get(document, "properties.calendars"))
	return r.fields
}

// field panics on a rule that is malformed, since the schema is part of the binary.
func (r reader) field(path string, node gjson.Result) Field {
	field := Field{Platform: node.Get("x-platform").Bool()}
	if rule := node.Get("x-warmPool"); rule.Exists() {
		decoder := json.NewDecoder(strings.NewReader(rule.Raw))
		decoder.DisallowUnknownFields() // a misspelt limit would be no limit
		if err := decoder.Decode(&field.WarmPool); err != nil {
			panic(fmt.Sprintf("read the x-warmPool of %s: %v", path, err))
		}
	}
	r.parts(path, node, &field)
	r.fields[path] = field
	return field
}

// parts reads the fields beneath a field, in each form that it may take.
func (r reader) parts(path string, node gjson.Result, field *Field) {
	keywords := node.Map()
	if name, refers := strings.CutPrefix(keywords["$ref"].Str, "#/$defs/"); refers {
		r.parts(path, r.definitions[name], field)
	}
	for _, keyword := range []string{"items", "anyOf", "oneOf", "allOf"} {
		for _, form := range keywords[keyword].Array() {
			r.parts(path, form, field)
		}
	}
	for name, property := range keywords["properties"].Map() {
		r.field(strings.TrimPrefix(path+"."+name, "."), property)
		field.HasParts = true
	}
	if values := keywords["additionalProperties"]; values.IsObject() {
		field.IsMap = true
		field.HasParts = r.field(path+".*", values).HasParts || field.HasParts
	}
}
