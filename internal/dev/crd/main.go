// Command crd writes the WarmPool CRD, and the editors' schema of a WarmPool, from deploy/forewarm.schema.json.
// Run it in the repository's root.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"
)

const (
	sourcePath = "deploy/forewarm.schema.json"
	notice     = "Generated from " + sourcePath + " by `go run ./internal/dev/crd`."
)

// frame is the CRD without its spec.
//
//go:embed frame.yaml
var frame []byte

func main() {
	files, _, err := generate(".")
	if err != nil {
		log.Fatal(err)
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns the files by their paths, and the converter's paths.
func generate(root string) (files map[string][]byte, paths map[string]bool, err error) {
	source, err := os.ReadFile(filepath.Join(root, sourcePath))
	if err != nil {
		return nil, nil, err
	}
	if !gjson.ValidBytes(source) {
		return nil, nil, fmt.Errorf("%s is not JSON", sourcePath)
	}
	c := &converter{source: gjson.ParseBytes(source), paths: map[string]bool{}}
	spec, err := json.Marshal(c.spec())
	if err != nil {
		return nil, nil, err
	}
	crd, err := yaml.YAMLToJSON(frame)
	if err != nil {
		return nil, nil, err
	}
	if crd, err = yaml.JSONToYAML(bytes.Replace(crd, []byte(`"SPEC"`), spec, 1)); err != nil {
		return nil, nil, err
	}
	crd = append([]byte("# "+notice+"\n"), crd...)
	editors, err := editorSchema(c.source)
	return map[string][]byte{
		"deploy/crds/warmpools.yaml":                crd,
		"deploy/helm/forewarm/files/warmpools.yaml": crd,
		"deploy/warmpool.schema.json":               editors,
	}, c.paths, err
}
