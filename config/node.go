package config

import "slices"

type nodeKind uint8

const (
	nullNode  nodeKind = iota // null or ~, which mean unset
	blankNode                 // a key with nothing after it
	scalarNode
	listNode
	mapNode
)

// node is a YAML or JSON value with its aliases expanded and its scalars as typed. It is never changed once built.
type node struct {
	kind nodeKind
	// literal is set on a YAML number or boolean that JSON spells in the same way.
	literal bool
	// line is zero in an override.
	line    int
	text    string
	items   []*node
	entries []entry
}

type entry struct {
	key  string
	line int
	node *node
}

// continues is true of what follows the comma in {key: one,two}, which YAML reads as a key with no value.
func (e entry) continues(previous entry) bool {
	return e.node.kind == blankNode && previous.node.kind == scalarNode && e.line == previous.line
}

func (n *node) index(key string) int {
	return slices.IndexFunc(n.entries, func(e entry) bool { return e.key == key })
}
