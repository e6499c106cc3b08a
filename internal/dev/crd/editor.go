package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/forewarm/forewarm/internal/pool/boundary"
	"github.com/forewarm/forewarm/internal/pool/schema"
)

// editorSchema describes a manifest. It refers to the file's schema beside it, which knows the fields of several types too.
func editorSchema(source gjson.Result) ([]byte, error) {
	const file = "forewarm.schema.json#"
	fields := []string{`"calendars": {"$ref": "` + file + `/properties/calendars"}`}
	for _, name := range source.Get("$defs.pool.properties.@keys").Array() {
		if schema.Fields[name.Str].WarmPool.Class != boundary.Never {
			fields = append(fields, fmt.Sprintf(`%s: {"$ref": "%s/$defs/pool/properties/%s"}`, name.Raw, file, name.Str))
		}
	}
	var text bytes.Buffer
	err := json.Indent(&text, fmt.Appendf(nil, `{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "WarmPool", "$comment": %q,
		"type": "object", "required": ["apiVersion", "kind", "metadata", "spec"],
		"properties": {
			"apiVersion": {"const": "forewarm.io/v1alpha1"}, "kind": {"const": "WarmPool"}, "metadata": {"type": "object"},
			"spec": {"type": "object", "additionalProperties": false, "properties": {%s}}
		}}`+"\n", notice, strings.Join(fields, ",")), "", "  ")
	return text.Bytes(), err
}
