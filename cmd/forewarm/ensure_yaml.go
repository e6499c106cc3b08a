package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// yamlToJSON keeps each scalar as it was typed. Converting through Go values would turn 1.10 into 1.1, and a date into a time.
func yamlToJSON(text []byte) (json.RawMessage, error) {
	var only json.RawMessage
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && only == nil:
			return json.RawMessage("null"), nil
		case errors.Is(err, io.EOF):
			return only, nil
		case err != nil:
			return nil, explainYAML(err, text)
		case document.Content[0].ShortTag() == "!!null":
			continue
		case only != nil:
			return nil, errors.New("it holds more than one YAML document")
		}
		budget := largestPatch
		if only, err = nodeToJSON(document.Content[0], 0, &budget); err != nil {
			return nil, err
		}
	}
}

// explainYAML names what pasting leaves behind, which the parser's errors do not.
func explainYAML(err error, text []byte) error {
	for _, stray := range []struct{ mark, fix string }{
		{"\n```", "remove the Markdown fence"},
		{"\n\t", "indent with spaces, not tabs"},
		{"\u00a0", "replace the no-break spaces with ordinary ones"},
	} {
		if bytes.Contains(text, []byte(stray.mark)) {
			return fmt.Errorf("%w; %s", err, stray.fix)
		}
	}
	return err
}

// nodeToJSON has a budget because aliases can multiply a small file without end.
func nodeToJSON(node *yaml.Node, depth int, budget *int) (value json.RawMessage, err error) {
	if *budget -= len(node.Value) + 1; *budget < 0 || depth > deepestPatch {
		return nil, errPatchTooLarge
	}
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.AliasNode:
		return nodeToJSON(node.Alias, depth+1, budget)
	case node.Kind == yaml.SequenceNode:
		items := make([]json.RawMessage, len(node.Content))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = nodeToJSON(node.Content[i], depth+1, budget)
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(items)
	case node.Kind == yaml.MappingNode:
		return mappingToJSON(node, depth, budget)
	case tag == "!!null":
		return json.RawMessage("null"), nil
	case (tag == "!!int" || tag == "!!float" || tag == "!!bool") && json.Valid([]byte(node.Value)):
		return json.RawMessage(node.Value), nil
	default:
		return json.Marshal(node.Value)
	}
}

func mappingToJSON(node *yaml.Node, depth int, budget *int) (value json.RawMessage, err error) {
	var written map[string]yaml.Node // the library applies merge keys, and refuses a repeated one
	if err := node.Decode(&written); err != nil {
		return nil, err
	}
	fields := map[string]json.RawMessage{}
	for name, field := range written {
		if fields[name], err = nodeToJSON(&field, depth+1, budget); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}
