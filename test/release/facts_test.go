package release

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

var record = flag.Bool("record", false, "take this checkout as the release, and write the files in testdata")

// assertKept fails for each fact in a file of testdata that is not among the current ones. New facts are welcome.
func assertKept(t assert.TestingT, file string, current []string) {
	path := filepath.Join("testdata", file)
	if *record {
		slices.Sort(current)
		assert.NoError(t, os.WriteFile(path, []byte(strings.Join(slices.Compact(current), "\n")+"\n"), 0o644))
	}
	text, err := os.ReadFile(path)
	assert.NoError(t, err)
	lost := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(text)), "\n"), func(fact string) bool {
		return slices.Contains(current, fact)
	})
	assert.Empty(t, strings.Join(lost, "\n"), "%s has these from the release, and they are gone", path)
}

// leaves gives one "path = value" for each leaf of a JSON document.
func leaves(path string, document json.RawMessage) (facts []string) {
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	if json.Unmarshal(document, &fields) != nil && json.Unmarshal(document, &items) != nil {
		return []string{path + " = " + string(document)}
	}
	for name, field := range fields {
		facts = append(facts, leaves(path+"."+name, field)...)
	}
	for _, item := range items {
		facts = append(facts, leaves(path+"[]", item)...)
	}
	return facts
}

// forewarm runs the command, and returns what it printed.
func forewarm(t *testing.T, args ...string) []byte {
	t.Helper()
	binary, err := testcluster.Binary()
	require.NoError(t, err)
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env, cmd.Stderr = testcluster.Environment(), &complaints
	printed, err := cmd.Output()
	require.NoError(t, err, "forewarm %v: %s%s", args, printed, &complaints)
	return printed
}

type failures struct{ strings.Builder }

func (f *failures) Errorf(format string, args ...any) { fmt.Fprintf(f, format, args...) }

func TestALostFactIsNamed(t *testing.T) {
	if *record {
		return
	}
	var got failures
	assertKept(&got, "flags.txt", []string{"plan --config"})
	assert.Contains(t, got.String(), "plan --pool")
}
