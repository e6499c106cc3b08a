package config

import (
	"bytes"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// firstPool captures the dash of the first pool, with its indentation.
var firstPool = regexp.MustCompile(`(?m)^pools:(?:\s|#.*)*\n( *-)\s`)

// tooManyPools returns the line of a list that has too many pools, or zero, and parses no more of the file than it must.
// Parsing 10 MB of pools only to refuse them would take seconds, and most of the memory that the chart allows the daemon.
// Counting dashes only picks where to cut. The parser has the last word, so no good file is refused.
func tooManyPools(data []byte) (line int) {
	found := firstPool.FindSubmatchIndex(data)
	if found == nil {
		return 0
	}
	// With the newline before it.
	dash, cut := data[found[2]-1:found[3]], found[3]
	for range maxPools + 1 {
		next := bytes.Index(data[cut:], dash)
		if next < 0 {
			return 0
		}
		cut += next + len(dash)
	}
	var start struct{ Pools yaml.Node }
	if yaml.Unmarshal(data[:cut-len(dash)], &start) != nil || start.Pools.Kind != yaml.SequenceNode || len(start.Pools.Content) <= maxPools {
		return 0
	}
	return 1 + bytes.Count(data[:found[0]], []byte("\n"))
}
