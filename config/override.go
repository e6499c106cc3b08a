package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// MaxOverrideBytes bounds an override, as it is written and as JSON.
const MaxOverrideBytes = 1 << 20

var errOverrideTooLarge = errors.New("the override is larger than 1 MB")

// alternatives are two ways to give one figure. An override of either replaces the other.
var alternatives = map[string]string{
	"memory": "memoryMb", "memoryMb": "memory",
	"nodeCount": "spareResources", "spareResources": "nodeCount",
	"floor": "floorResources", "floorResources": "floor",
}

// patched lays a JSON merge patch on base. A null stays in the result, where it reads as unset.
func patched(base, patch *node) *node {
	switch {
	case base.kind == scalarNode && patch.kind == scalarNode && base.text == patch.text:
		return base
	case base.kind != mapNode || patch.kind != mapNode:
		return patch
	}
	result := &node{kind: mapNode, line: base.line}
	for _, e := range base.entries {
		other, hasOther := alternatives[e.key]
		if i := patch.index(e.key); i >= 0 {
			e.node = patched(e.node, patch.entries[i].node)
			e.line = min(e.line, e.node.line)
		} else if i := patch.index(other); hasOther && i >= 0 && patch.entries[i].node.kind != nullNode {
			continue
		}
		result.entries = append(result.entries, e)
	}
	for _, e := range patch.entries {
		if base.index(e.key) < 0 {
			result.entries = append(result.entries, e)
		}
	}
	return result
}

func parseOverride(data []byte) (*node, error) {
	if len(data) > MaxOverrideBytes {
		return nil, errOverrideTooLarge
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return nil, fmt.Errorf("the override is not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("the override has text after its JSON value")
	}
	root := fromJSON(decoded)
	if root.kind == nullNode {
		return &node{kind: mapNode}, nil
	}
	if root.kind != mapNode {
		return nil, errors.New("the override is not a JSON object")
	}
	return root, nil
}

func fromJSON(decoded any) *node {
	switch decoded := decoded.(type) {
	case nil:
		return &node{kind: nullNode}
	case []any:
		list := &node{kind: listNode}
		for _, item := range decoded {
			list.items = append(list.items, fromJSON(item))
		}
		return list
	case map[string]any:
		object := &node{kind: mapNode}
		for _, key := range slices.Sorted(maps.Keys(decoded)) {
			object.entries = append(object.entries, entry{key: key, node: fromJSON(decoded[key])})
		}
		return object
	default:
		return &node{kind: scalarNode, text: fmt.Sprint(decoded)}
	}
}

// YAMLToJSON reads an override, or a value for one, by the file's rules. It keeps each scalar as it was typed:
// converting through Go values would turn 1.10 into 1.1, and a date into a time.
func YAMLToJSON(text []byte) (json.RawMessage, error) {
	if len(text) > MaxOverrideBytes {
		return nil, errOverrideTooLarge
	}
	r := &reader{}
	root := r.parseYAML(text, `remove the "---" and give one pool's fields`)
	if len(r.problems) > 0 {
		first := r.sorted()[0]
		return nil, fmt.Errorf("line %d: %s", first.Line, Problem{Field: first.Field, Message: first.Message, Fix: first.Fix})
	}
	converted := appendJSON(nil, root)
	if len(converted) > MaxOverrideBytes {
		return nil, errOverrideTooLarge
	}
	return converted, nil
}

// appendJSON stops short once it is past MaxOverrideBytes, because aliases can multiply a small text.
func appendJSON(out []byte, n *node) []byte {
	switch {
	case len(out) > MaxOverrideBytes:
		return out
	case n.kind == listNode:
		out = append(out, '[')
		for _, item := range n.items {
			out = append(appendJSON(out, item), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case n.kind == mapNode:
		out = append(out, '{')
		for _, e := range n.entries {
			out = append(appendJSON(out, &node{kind: scalarNode, text: e.key}), ':')
			out = append(appendJSON(out, e.node), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case n.literal:
		return append(out, n.text...)
	case n.kind == scalarNode:
		text, _ := json.Marshal(n.text) // any string can be encoded
		return append(out, text...)
	default:
		return append(out, "null"...)
	}
}

// Overlay returns both maps' entries, with those of top winning, and changes neither. It is top itself if base is empty, so nil stays nil.
func Overlay[M ~map[K]V, K comparable, V any](base, top M) M {
	if len(base) == 0 {
		return top
	}
	merged := maps.Clone(base)
	maps.Copy(merged, top)
	return merged
}
