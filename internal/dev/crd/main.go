// Command crd writes the WarmPool CRD, and the editors' schema of a WarmPool, from deploy/forewarm.schema.json.
// Run it in the repository's root.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"log"
	"os"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/deploy"
)

const notice = "Generated from deploy/forewarm.schema.json by `go run ./internal/dev/crd`."

// frame is the CRD without its spec.
//
//go:embed frame.yaml
var frame []byte

func main() {
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for path, content := range files {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns the files by their paths.
func generate() (map[string][]byte, error) {
	c := &converter{source: gjson.Parse(deploy.Schema)}
	spec, err := json.Marshal(c.spec())
	if err != nil {
		return nil, err
	}
	crd, err := yaml.YAMLToJSON(frame)
	if err != nil {
		return nil, err
	}
	if crd, err = yaml.JSONToYAML(bytes.Replace(crd, []byte(`"SPEC"`), spec, 1)); err != nil {
		return nil, err
	}
	crd = append([]byte("# "+notice+"\n"), crd...)
	editors, err := editorSchema(c.source)
	return map[string][]byte{
		"deploy/crds/warmpools.yaml":                crd,
		"deploy/helm/forewarm/files/warmpools.yaml": crd,
		"deploy/warmpool.schema.json":               editors,
	}, err
}
