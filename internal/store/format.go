package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
)

// format is the version of a record's stored form.
const format = 1

// ErrUnreadable is a record that this version cannot open. It is left as it is, and its pool is frozen.
var ErrUnreadable = errors.New("the stored record cannot be read")

// part is one key of the ConfigMap, which holds one field of the record as JSON.
type part struct {
	key   string
	field any // a pointer
}

// parts has a line for each stored field of the record. An empty one is not stored.
func (r *Record) parts() []part {
	return []part{
		{"overrides", &r.Overrides},
		{"holds", &r.Holds},
		{"memory", &r.Memory},
		{"shape", &r.Shape},
		{"nodeSize", &r.NodeSize},
		{"leadTime", &r.LeadTime},
		{"reconcileAt", &r.ReconcileAt},
		{"warmPool", &r.WarmPool},
	}
}

// decode reads a ConfigMap's data.
func decode(_ string, data map[string]string) (Record, error) {
	record := Record{Origin: Origin(data["origin"])}
	if record.Origin != OriginFile && record.Origin != OriginAPI {
		return Record{}, fmt.Errorf("its origin is %q", record.Origin)
	}
	for _, part := range record.parts() {
		if text, present := data[part.key]; present {
			if err := json.Unmarshal([]byte(text), part.field); err != nil {
				return Record{}, fmt.Errorf("%s: %w", part.key, err)
			}
		}
	}
	if err := errors.Join(checkHolds(record.Holds, data["holds"]), checkOverrides(record.Overrides), record.expandMostPods(data)); err != nil {
		return Record{}, err
	}
	return record, nil
}

// encode lays the record over the data that it came from, so that keys and fields added by a later version survive.
func encode(record Record, over map[string]string) (map[string]string, error) {
	data := map[string]string{}
	maps.Copy(data, over)
	data["format"], data["origin"] = strconv.Itoa(format), string(record.Origin)
	record.ReconcileAt = record.ReconcileAt.UTC()
	record.shortenMostPods(data)
	for _, part := range record.parts() {
		text, err := json.Marshal(part.field)
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", part.key, err)
		}
		field := reflect.ValueOf(part.field).Elem()
		zero, _ := json.Marshal(reflect.Zero(field.Type()).Interface()) // the field has just encoded
		data[part.key] = string(withUnknownFields(field.Type(), []byte(over[part.key]), text))
		if slices.Contains([]string{string(zero), "[]", "{}"}, data[part.key]) {
			delete(data, part.key)
		}
	}
	return data, nil
}
