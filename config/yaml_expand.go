package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// expansion builds each anchored value once, and counts how large the file would be if written out.
type expansion struct {
	*reader
	anchors map[*yaml.Node]anchored
	values  int
	stopped bool
}

type anchored struct {
	node   *node
	values int
}

func (r *reader) expand(root *yaml.Node) *node {
	e := expansion{reader: r, anchors: map[*yaml.Node]anchored{}}
	if expanded := e.build(root); !e.stopped {
		return expanded
	}
	return nil
}

func (e *expansion) stop(line int, message, fix string) {
	if !e.stopped {
		e.add(line, "", message, fix)
	}
	e.stopped = true
}

func (e *expansion) count(line, values int) {
	if e.values += values; e.values > maxValues {
		e.stop(line, fmt.Sprintf("with its aliases expanded, the file holds more than %d values", maxValues), "remove aliases that nest other aliases")
	}
}

func (e *expansion) build(source *yaml.Node) *node {
	if e.stopped {
		return &node{}
	}
	if source.Kind == yaml.AliasNode {
		return e.follow(source)
	}
	before := e.values
	e.count(source.Line, 1+len(source.Value)/bytesPerValue)
	built := &node{line: source.Line}
	if source.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(source.Tag, "!!") {
		e.add(source.Line, "", "the YAML tag means nothing here", "put quotes around a value that starts with !")
	}
	switch {
	case source.Kind == yaml.SequenceNode:
		built.kind = listNode
		for _, item := range source.Content {
			built.items = append(built.items, e.build(item))
		}
	case source.Kind == yaml.MappingNode:
		built.kind, built.entries = mapNode, e.entries(source)
	case source.ShortTag() != "!!null":
		built.kind, built.text = scalarNode, source.Value
		built.literal = slices.Contains([]string{"!!int", "!!float", "!!bool"}, source.ShortTag()) && json.Valid([]byte(source.Value))
	case source.Value == "":
		built.kind = blankNode
	}
	if source.Anchor != "" {
		e.anchors[source] = anchored{built, e.values - before}
	}
	return built
}

func (e *expansion) follow(alias *yaml.Node) *node {
	target, built := e.anchors[alias.Alias]
	if !built {
		e.stop(alias.Line, "an alias is inside its own anchor", "move the alias out of the value that it names")
		return &node{}
	}
	e.count(alias.Line, target.values)
	return target.node
}

// entries lets a key that is written out win over one merged in with <<, and an earlier merge over a later.
func (e *expansion) entries(mapping *yaml.Node) []entry {
	var entries []entry
	var merges []*node
	lines := map[string]int{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		line := mapping.Content[i].Line
		key, content := e.build(mapping.Content[i]), e.build(mapping.Content[i+1])
		switch first, repeated := lines[key.text]; {
		case e.stopped:
			return nil
		case mapping.Content[i].ShortTag() == "!!merge" && content.kind == listNode:
			merges = append(merges, content.items...)
		case mapping.Content[i].ShortTag() == "!!merge":
			merges = append(merges, content)
		case key.kind != scalarNode:
			e.add(line, "", "a key is not plain text", "write key: value, and fill in any {{ template }} first")
		case repeated:
			e.add(line, printable(key.text), fmt.Sprintf("the key is also on line %d", first), `keep one of the two, or start a new list item with "- "`)
		default:
			lines[key.text] = line
			entries = append(entries, entry{key.text, line, content})
		}
	}
	for _, merge := range merges {
		if merge.kind != mapNode {
			e.add(mapping.Line, "<<", "only a mapping can be merged", "point the alias at an anchor on a mapping")
		}
		for _, merged := range merge.entries {
			if _, written := lines[merged.key]; !written {
				lines[merged.key] = merged.line
				entries = append(entries, merged)
			}
		}
	}
	return entries
}
