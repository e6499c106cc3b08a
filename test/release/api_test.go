package release

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

const module = "github.com/forewarm/forewarm"

func apidiff(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), testcluster.Program(t, "apidiff"), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &complaints
	printed, err := cmd.Output()
	require.NoError(t, err, complaints.String())
	return string(printed)
}

func baselinePath(name string) string { return filepath.Join("testdata", "api", name+".export.gz") }

// baseline unpacks the export data of a released package, and returns its path.
func baseline(t *testing.T, name string) string {
	packed, err := os.ReadFile(baselinePath(name))
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	require.NoError(t, err)
	data, err := io.ReadAll(reader)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o644))
	return path
}

func recordBaseline(t *testing.T, name string) {
	path := filepath.Join(t.TempDir(), name)
	apidiff(t, ".", []string{"GOFLAGS=-trimpath"}, "-w", path, module+"/"+name)
	packed, err := exec.Command("gzip", "-9nc", path).Output()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(baselinePath(name), packed, 0o644))
}

// breaks lists the incompatible changes to one package of the module in dir. Apidiff itself succeeds whatever it finds.
func breaks(t *testing.T, dir, name string) string {
	t.Helper()
	return apidiff(t, dir, nil, "-incompatible", baseline(t, name), module+"/"+name)
}

func TestTheGoAPIIsCompatible(t *testing.T) {
	for _, name := range []string{"config", "forecast", "provisioner", "scheduler"} {
		t.Run(name, func(t *testing.T) {
			if *record {
				recordBaseline(t, name)
			}
			assert.Empty(t, breaks(t, ".", name))
		})
	}
}

func TestABrokenGoAPIIsFound(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "scheduler"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module "+module+"\n"), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "scheduler", "peak.go"), []byte("package scheduler\ntype Peak struct{ Total []int }\n"), 0o644))
	found := breaks(t, dir, "scheduler")
	assert.Contains(t, found, "Decide: removed")
	assert.Contains(t, found, "Peak.Total: changed from int to []int")
	assert.Contains(t, found, "Peak: old is comparable, new is not")
}
