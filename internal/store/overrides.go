package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Override is one field set through the API. A list is one field; an object is as many as it has leaves.
type Override struct {
	Path  []string        `json:"path"`
	Value json.RawMessage `json:"value"`
	SetAt time.Time       `json:"setAt"`
	By    string          `json:"by,omitempty"`
	// ExpiresAt is zero for an override that stays.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Field is the path as people write it.
func (o Override) Field() string { return strings.Join(o.Path, ".") }

// Overrides is oldest first. One that expires lies on top of the older ones, which return after it.
type Overrides []Override

// Patched returns the overrides after a JSON merge patch, in which null drops an override.
// The new ones take everything but their path and value from stamp.
func (o Overrides) Patched(patch json.RawMessage, stamp Override) (Overrides, error) {
	changes, err := appendLeaves(nil, patch, stamp)
	if err != nil {
		return nil, err
	}
	result := slices.Clone(o)
	for _, next := range changes {
		if string(next.Value) == "null" {
			result = slices.DeleteFunc(result, func(old Override) bool { return within(old.Path, next.Path) })
		} else {
			result = append(slices.DeleteFunc(result, next.replaces), next)
		}
	}
	return result, nil
}

// CheckPatch refuses what Patched would, without the record, so that a bad patch never holds up the pool's other changes.
func CheckPatch(patch json.RawMessage) error {
	_, err := appendLeaves(nil, patch, Override{})
	return err
}

func appendLeaves(leaves []Override, patch json.RawMessage, stamp Override) ([]Override, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(patch, &fields); err != nil || fields == nil {
		return nil, errors.New("a patch is a JSON object")
	}
	if len(stamp.Path) >= maxPatchDepth {
		return nil, errors.New("the patch is nested deeper than any field of a pool")
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		next := stamp
		next.Path, next.Value = append(slices.Clone(stamp.Path), name), compact(fields[name])
		var err error
		if next.Value[0] != '{' || isEmptyObject(next.Value) {
			leaves = append(leaves, next)
		} else if leaves, err = appendLeaves(leaves, next.Value, next); err != nil {
			return nil, err
		}
		if len(leaves) > maxPatchFields {
			return nil, fmt.Errorf("the patch has more than %d fields; of a pool's overridden fields, the most is %d", maxPatchFields, maxOverrides)
		}
	}
	return leaves, nil
}

func (o Override) replaces(old Override) bool {
	// What outlasts this one returns after it. The same value again is a new ttl.
	outlasts := old.ExpiresAt.IsZero() || old.ExpiresAt.After(o.ExpiresAt) && !bytes.Equal(old.Value, o.Value)
	if !o.ExpiresAt.IsZero() && outlasts {
		return false
	}
	// An empty object merges with what is under it.
	return within(o.Path, old.Path) || within(old.Path, o.Path) && !isEmptyObject(o.Value)
}

// Live returns the overrides that have not expired.
func (o Overrides) Live(now time.Time) Overrides {
	return slices.DeleteFunc(slices.Clone(o), func(one Override) bool {
		return !one.ExpiresAt.IsZero() && !one.ExpiresAt.After(now)
	})
}

// Safeguards are the overrides that an emergency calls for. They stay in force while the others are invalid,
// or an unrelated edit of the file would undo a stop.
func (o Overrides) Safeguards() Overrides {
	return slices.DeleteFunc(slices.Clone(o), func(one Override) bool {
		return !slices.Contains([]string{"suspended", "maxNodeCount", "circuitBreakerEnabled"}, one.Field())
	})
}

// Document puts the live overrides together as one JSON object. It is nil if there are none.
func (o Overrides) Document(now time.Time) json.RawMessage {
	live := o.Live(now)
	if len(live) == 0 {
		return nil
	}
	root := &field{}
	for _, one := range live {
		root.set(one.Path, one.Value)
	}
	return root.appendTo(nil)
}

// field is a value, or else an object of fields.
type field struct {
	value  json.RawMessage
	fields map[string]*field
}

func (f *field) set(path []string, value json.RawMessage) {
	switch {
	case len(path) == 0 && isEmptyObject(value):
		f.value = nil
	case len(path) == 0:
		*f = field{value: value}
	default:
		if f.fields == nil {
			*f = field{fields: map[string]*field{}}
		}
		if f.fields[path[0]] == nil {
			f.fields[path[0]] = &field{}
		}
		f.fields[path[0]].set(path[1:], value)
	}
}

// appendTo keeps each value's own text, so that 1.10 does not become 1.1.
func (f *field) appendTo(text []byte) []byte {
	if f.value != nil {
		return append(text, f.value...)
	}
	text = append(text, '{')
	for i, name := range slices.Sorted(maps.Keys(f.fields)) {
		if i > 0 {
			text = append(text, ',')
		}
		quoted, _ := json.Marshal(name) // a string always encodes
		text = f.fields[name].appendTo(append(append(text, quoted...), ':'))
	}
	return append(text, '}')
}

func within(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func isEmptyObject(value json.RawMessage) bool { return string(value) == "{}" }

func compact(value json.RawMessage) json.RawMessage {
	var text bytes.Buffer
	_ = json.Compact(&text, value) // it has just been parsed
	return text.Bytes()
}
