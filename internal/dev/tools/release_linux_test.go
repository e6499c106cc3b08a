package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	program     = "#!/bin/sh\necho genuine\n"
	archiveName = "tool-1.2.3-" + runtime.GOARCH + ".tar.gz"
)

func archiveOf(t *testing.T, name string) string {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	require.NoError(t, files.AddFS(fstest.MapFS{"tool/LICENSE": {}, name: {Data: []byte(program)}}))
	require.NoError(t, files.Close())
	require.NoError(t, zipped.Close())
	return archive.String()
}

func sum(data string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(data))) }

// publish serves files as version 1.2.3 of a package that holds one program, "tool".
func publish(t *testing.T, file string, files map[string]string) (pkg, *httptest.Server) {
	t.Helper()
	folder := fstest.MapFS{}
	for name, data := range files {
		folder["v1.2.3/"+name] = &fstest.MapFile{Data: []byte(data)}
	}
	server := httptest.NewServer(http.FileServerFS(folder))
	t.Cleanup(server.Close)
	return pkg{
		name: "tool", version: "1.2.3", programs: []string{"tool"},
		release: &release{folder: server.URL + "/v{version}", file: file, checksums: "SUMS"},
	}, server
}

func TestAReleaseIsVerifiedAndInstalledOnce(t *testing.T) {
	archive := archiveOf(t, "tool/bin/tool")
	for name, test := range map[string]struct {
		file  string
		files map[string]string
	}{
		"an archive in a list of checksums": {"tool-{version}-{arch}.tar.gz", map[string]string{
			archiveName: archive, "SUMS": sum("") + "  other.tar.gz\n" + sum(archive) + "  " + archiveName + "\n",
		}},
		"a list in binary mode, upper case and CRLF": {"tool-{version}-{arch}.tar.gz", map[string]string{
			archiveName: archive, "SUMS": strings.ToUpper(sum(archive)) + " *" + archiveName + "\r\n",
		}},
		"a bare program with a bare checksum": {"{program}", map[string]string{"tool": program, "SUMS": sum(program)}},
	} {
		t.Run(name, func(t *testing.T) {
			p, server := publish(t, test.file, test.files)
			toolsDir, _ := bareMachine(t, p)

			require.NoError(t, Install(t.Context(), io.Discard, "tool"))

			output, err := exec.Command(filepath.Join(toolsDir, "bin", "tool")).Output()
			require.NoError(t, err)
			assert.Equal(t, "genuine\n", string(output))
			server.Close()
			assert.NoError(t, Install(t.Context(), io.Discard, "tool"), "a second install needs no download")
		})
	}
}

func TestABadReleaseLeavesNothingInstalled(t *testing.T) {
	archive, other := archiveOf(t, "tool/bin/tool"), archiveOf(t, "tool/bin/other")
	for name, test := range map[string]struct {
		files map[string]string
		cause string
	}{
		"a wrong checksum":     {map[string]string{archiveName: archive, "SUMS": sum(other)}, "has checksum " + sum(archive) + ", but SUMS says " + sum(other)},
		"a truncated download": {map[string]string{archiveName: archive[:40], "SUMS": sum(archive)}, "but SUMS says"},
		"an unlisted file":     {map[string]string{archiveName: archive, "SUMS": sum(archive) + "  other.tar.gz"}, "SUMS has no checksum for " + archiveName},
		"an empty list":        {map[string]string{archiveName: archive, "SUMS": ""}, "SUMS has no checksum"},
		"no list":              {map[string]string{archiveName: archive}, "SUMS: 404 Not Found"},
		"no file":              {map[string]string{"SUMS": sum(archive)}, archiveName + ": 404 Not Found"},
		"another program":      {map[string]string{archiveName: other, "SUMS": sum(other)}, "it holds no tool"},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := publish(t, "tool-{version}-{arch}.tar.gz", test.files)
			toolsDir, _ := bareMachine(t, p)

			assert.ErrorContains(t, Install(t.Context(), io.Discard, "tool"), test.cause)

			assert.NoDirExists(t, p.home(toolsDir))
			_, err := Path("tool")
			assert.ErrorContains(t, err, "not installed")
		})
	}
}

func TestTheReleaseIsTriedWhenCondaFails(t *testing.T) {
	p, _ := publish(t, "{program}", map[string]string{"tool": program, "SUMS": sum(program)})
	p.conda = []string{"tool"}
	_, pathDir := bareMachine(t, p)
	writeScript(t, filepath.Join(pathDir, "micromamba"), "exit 1")
	var progress strings.Builder

	require.NoError(t, Install(t.Context(), &progress, "tool"))

	assert.Equal(t, "installing tool-1.2.3 from conda-forge\ninstalling tool-1.2.3 from its makers' release\n", progress.String())
}
