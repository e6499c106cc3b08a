package config

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// WarmPoolAPIVersion is the apiVersion of a WarmPool.
const WarmPoolAPIVersion = "forewarm.io/v1alpha1"

// AnyTeam stands in for the platform's file where that is not at hand. Its one team has every namespace and every permission.
func AnyTeam() *File {
	team := Team{Name: "any", namespaces: []string{"*"}, allow: []permission{allowImages, allowWarmup, allowPrometheus}, anyURL: true}
	return &File{Teams: []Team{team}, Calendars: map[string]Calendar{}, timezone: time.UTC, namesPrometheus: true, computeKinds: readComputeKinds(value{})}
}

// ReadWarmPools resolves the WarmPools in a stream of Kubernetes manifests, and passes over other kinds.
// The path names the stream in problems. A manifest with no namespace is in default.
func (f *File) ReadWarmPools(path string, manifests io.Reader) (pools []Pool, problems Problems) {
	r := &reader{path: path}
	data, err := io.ReadAll(io.LimitReader(manifests, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, unreadable(path, err)
	case len(data) > maxFileBytes || tooManyValues(data):
		return nil, Problems{{File: path, Message: "the file is larger than 10 MB, or holds too many values", Fix: "split it"}}
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return pools, r.sorted()
		} else if err != nil {
			r.syntaxProblem(err, data)
			return pools, r.sorted()
		}
		pools = append(pools, f.readManifest(r, &document)...)
	}
}

func (f *File) readManifest(r *reader, document *yaml.Node) (pools []Pool) {
	var head struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
	}
	// A document that is no mapping has neither, and is passed over. A repeated key also stops the decoding, and is reported below.
	err := document.Decode(&head)
	repeatsKey := err != nil && strings.Contains(err.Error(), "already defined")
	if !repeatsKey && !meansWarmPool(head.APIVersion, head.Kind) && !strings.HasSuffix(head.Kind, "List") {
		return nil
	}
	before := len(r.problems)
	root := value{reader: r, node: r.expand(document.Content[0]), line: document.Content[0].Line}
	if len(r.problems) > before {
		return nil
	}
	// kubectl reads YAML 1.1, in which NO is false, and the cluster sees only what it sends.
	sent, err := yaml.Marshal(document)
	if err == nil {
		sent, err = kubeyaml.YAMLToJSON(sent)
	}
	if root.failed(err) {
		return nil
	}
	written, asSent := []value{root}, []gjson.Result{gjson.ParseBytes(sent)}
	if root.at("items").is(listNode) {
		written, asSent = root.at("items").items(), asSent[0].Get("items").Array()
	}
	for i, manifest := range written {
		if pool, ok := f.resolveManifest(manifest, asSent[i].Get("spec").Raw); ok {
			pools = append(pools, pool)
		}
	}
	return pools
}

// meansWarmPool takes either of the two as a sign, so that a typo in the other is reported.
func meansWarmPool(apiVersion, kind string) bool {
	return strings.HasPrefix(apiVersion, "forewarm.io/") || strings.EqualFold(kind, "WarmPool")
}

func (f *File) resolveManifest(manifest value, sent string) (Pool, bool) {
	report := manifest.reader
	manifest.reader, manifest.field = &reader{path: report.path}, ""
	kind, version, metadata, spec := manifest.at("kind"), manifest.at("apiVersion"), manifest.at("metadata"), manifest.at("spec")
	if !meansWarmPool(version.peek(), kind.peek()) {
		return Pool{}, false
	}
	if kind.peek() != "WarmPool" || version.peek() != WarmPoolAPIVersion {
		manifest.problem("the apiVersion or the kind is not a WarmPool's", "write apiVersion: "+WarmPoolAPIVersion+" and kind: WarmPool")
	}
	w := WarmPool{
		Namespace: cmp.Or(metadata.at("namespace").peek(), "default"),
		Name:      metadata.at("name").required("add the WarmPool's name").text(),
		Spec:      []byte(sent),
	}
	spec.required("add the pool's fields").entries()

	var pool Pool
	problems := manifest.reader.problems
	// The first reading knows the lines, and the second is the daemon's.
	if len(problems) == 0 {
		spec.node = &node{kind: mapNode, line: spec.line, entries: spec.node.entries}
		_, problems = f.readWarmPool(w, spec)
	}
	if len(problems) == 0 {
		pool, problems = f.ResolveWarmPool(w, nil)
		for i := range problems {
			problems[i].Message += ", as kubectl sends it"
			problems[i].Fix += "; put text such as NO or 1.10 in quotes"
		}
	}
	for _, problem := range problems {
		report.add(cmp.Or(problem.Line, spec.line), problem.Field, problem.Message, problem.Fix)
	}
	return pool, len(problems) == 0
}
