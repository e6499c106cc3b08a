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
	const mostBytes = 1 << 20
	if len(data) > mostBytes {
		return nil, errors.New("the override is larger than 1 MB")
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
