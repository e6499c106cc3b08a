package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"
)

// format is the version of the stored form. Raise it, with a migration, for a change that an older reader would misread.
const format = 1

// maxRecordBytes is a little under a ConfigMap's limit of 1 MiB.
const maxRecordBytes = 1_000_000

var (
	// ErrUnreadable is a record that this version cannot open. It is left as it is, and its pool is frozen.
	ErrUnreadable = errors.New("the stored record cannot be read")
	// ErrTooLarge is a change after which the record would not fit in a ConfigMap.
	ErrTooLarge = errors.New("the pool's holds and overrides would take more than 1 MB")
)

// decode reads a ConfigMap's data.
func decode(data map[string]string) (Record, error) {
	switch stored, err := strconv.Atoi(data["format"]); {
	case err != nil || stored < 1:
		return Record{}, fmt.Errorf("%w: its format is %q", ErrUnreadable, data["format"])
	case stored > format:
		return Record{}, fmt.Errorf("%w: it has format %d, from a newer Forewarm; this one reads up to %d", ErrUnreadable, stored, format)
	}
	record := Record{Origin: Origin(data["origin"])}
	if record.Origin != OriginFile && record.Origin != OriginAPI {
		return Record{}, fmt.Errorf("%w: its origin is %q", ErrUnreadable, record.Origin)
	}
	if err := errors.Join(
		decodeKey(data, "overrides", &record.Overrides),
		decodeKey(data, "holds", &record.Holds),
		decodeKey(data, "memory", &record.Memory),
		decodeKey(data, "shape", &record.Shape),
		decodeKey(data, "reconcileAt", &record.ReconcileAt),
		record.checkParts(),
	); err != nil {
		return Record{}, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return record, nil
}

func decodeKey[T any](data map[string]string, key string, into *T) error {
	text, present := data[key]
	if !present {
		return nil
	}
	if err := json.Unmarshal([]byte(text), into); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// checkParts catches edits by hand that are valid JSON.
func (r *Record) checkParts() error {
	for _, hold := range r.Holds {
		if hold.ID == "" || hold.ExpiresAt.IsZero() || hold.NodeCount < 0 || hold.Floor < 0 {
			return fmt.Errorf("holds: %q needs an id, an expiresAt and a count that is not negative", hold.ID)
		}
	}
	for _, override := range r.Overrides {
		if len(override.Path) == 0 || len(override.Value) == 0 {
			return fmt.Errorf("overrides: %q needs a path and a value", override.Field())
		}
	}
	return nil
}

// encode lays the record over the data that it came from, so that keys added by a later version survive.
func encode(record Record, over map[string]string) (map[string]string, error) {
	data := map[string]string{}
	maps.Copy(data, over)
	data["format"], data["origin"] = strconv.Itoa(format), string(record.Origin)
	err := errors.Join(
		encodeKey(data, "overrides", record.Overrides, len(record.Overrides) > 0),
		encodeKey(data, "holds", record.Holds, len(record.Holds) > 0),
		encodeKey(data, "memory", record.Memory, len(record.Memory.Sources)+len(record.Memory.MostPods) > 0),
		encodeKey(data, "shape", record.Shape, record.Shape != nil),
		encodeKey(data, "reconcileAt", record.ReconcileAt.In(time.UTC), !record.ReconcileAt.IsZero()),
	)
	size := 0
	for key, text := range data {
		size += len(key) + len(text)
	}
	if size > maxRecordBytes {
		return nil, ErrTooLarge
	}
	return data, err
}

func encodeKey[T any](data map[string]string, key string, value T, present bool) error {
	if !present {
		delete(data, key)
		return nil
	}
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", key, err)
	}
	data[key] = string(text)
	return nil
}
