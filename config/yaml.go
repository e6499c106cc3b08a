package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

const (
	maxFileBytes = 10 << 20
	// maxValues bounds the work that a file can cause once its aliases are expanded.
	maxValues = 2_000_000
	// bytesPerValue makes a long text weigh as much as many values.
	bytesPerValue = 32
)

// tooManyValues estimates without parsing, because the library would take over a gigabyte for 10 MB of tiny values.
func tooManyValues(data []byte) bool {
	return bytes.Count(data, []byte(","))+bytes.Count(data, []byte("\n")) > maxValues
}

// parseFile returns the file's one document, or nil after reporting why there is none.
func (r *reader) parseFile(data []byte) *node {
	if len(data) > maxFileBytes {
		r.add(1, "", "the file is larger than 10 MB", "share repeated settings with YAML anchors, or split the pools between instances")
		return nil
	}
	if tooManyValues(data) {
		r.add(1, "", fmt.Sprintf("the file holds more than %d values or lines", maxValues), "split the pools between instances")
		return nil
	}
	if line := tooManyPools(data); line > 0 {
		r.add(line, "pools", fmt.Sprintf("has more than %d items", maxPools), "split the pools between instances")
		return nil
	}
	root := r.parseYAML(data, `remove the "---" and keep every pool in one list`)
	if root != nil && root.kind == nullNode {
		r.add(1, "", "the file is empty", `list the pools under "pools:", or write "pools: []" for none`)
		return nil
	}
	return root
}

// parseYAML returns the text's one document, which is null if the text is empty, or nil after reporting why it cannot.
func (r *reader) parseYAML(data []byte, fixSecondDocument string) *node {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return &node{kind: nullNode}
		case errors.Is(err, io.EOF):
			return r.expand(root)
		case err != nil:
			r.syntaxProblem(err, data)
			return nil
		case len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null":
		case root != nil:
			r.add(document.Line, "", "a second YAML document starts here", fixSecondDocument)
		default:
			root = document.Content[0]
		}
	}
}
