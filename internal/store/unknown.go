package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"strings"
)

// withUnknownFields returns fresh, plus the fields of stored that their Go type t does not have. A later version wrote
// those, and needs them after a rolling upgrade. A field goes only when the object that it is in goes.
func withUnknownFields(t reflect.Type, stored, fresh json.RawMessage) json.RawMessage {
	if len(stored) == 0 || bytes.Equal(stored, fresh) || !hasUnknownFields(t, stored) {
		return fresh
	}
	switch t.Kind() {
	case reflect.Pointer:
		if fresh == nil || string(fresh) == "null" {
			return fresh
		}
		return withUnknownFields(t.Elem(), stored, fresh)
	case reflect.Struct, reflect.Map:
		return mergeObject(t, stored, fresh)
	case reflect.Slice, reflect.Array:
		return mergeList(t.Elem(), stored, fresh)
	default:
		return fresh
	}
}

// hasUnknownFields is asked only of text that has been read as t, so no other error can arise.
func hasUnknownFields(t reflect.Type, stored json.RawMessage) bool {
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	return decoder.Decode(reflect.New(t).Interface()) != nil
}

// mergeObject takes a nil fresh for an object that was left out because it is empty.
func mergeObject(t reflect.Type, stored, fresh json.RawMessage) json.RawMessage {
	var old, merged map[string]json.RawMessage
	_, _ = json.Unmarshal(stored, &old), json.Unmarshal(fresh, &merged)
	if merged == nil {
		merged = map[string]json.RawMessage{}
	}
	for name, value := range old {
		if t.Kind() == reflect.Map {
			if merged[name] != nil {
				merged[name] = withUnknownFields(t.Elem(), value, merged[name])
			}
		} else if field := typeOfField(t, name); field == nil {
			merged[name] = value
		} else if kept := withUnknownFields(field, value, merged[name]); kept != nil {
			merged[name] = kept
		}
	}
	if len(merged) == 0 {
		return fresh
	}
	text, _ := json.Marshal(merged) // every value is JSON
	return text
}

func mergeList(item reflect.Type, stored, fresh json.RawMessage) json.RawMessage {
	var old, merged []json.RawMessage
	_, _ = json.Unmarshal(stored, &old), json.Unmarshal(fresh, &merged)
	if len(merged) == 0 {
		return fresh
	}
	known := map[string][]json.RawMessage{}
	for _, value := range old {
		id := identity(item, value)
		known[id] = append(known[id], value)
	}
	for i, value := range merged {
		if id := identity(item, value); len(known[id]) > 0 {
			merged[i], known[id] = withUnknownFields(item, known[id][0], value), known[id][1:]
		}
	}
	text, _ := json.Marshal(merged) // every value is JSON
	return text
}

// identity finds a list's item again after others have come and gone: by its id, or else by all of its known fields.
func identity(t reflect.Type, value json.RawMessage) string {
	var named struct{ ID string }
	if json.Unmarshal(value, &named) == nil && named.ID != "" && t.Kind() == reflect.Struct && typeOfField(t, "id") != nil {
		return named.ID
	}
	item := reflect.New(t).Interface()
	_ = json.Unmarshal(value, item)
	text, _ := json.Marshal(item)
	return string(text)
}

// typeOfField finds a struct's field by its JSON name, in any letter case as encoding/json does. It is nil if there is none.
func typeOfField(t reflect.Type, name string) reflect.Type {
	for _, field := range reflect.VisibleFields(t) {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.IsExported() && tag != "-" && (tag != "" || !field.Anonymous) && strings.EqualFold(cmp.Or(tag, field.Name), name) {
			return field.Type
		}
	}
	return nil
}
