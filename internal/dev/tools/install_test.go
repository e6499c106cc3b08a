package tools

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// bareMachine has nothing on PATH, an empty tools folder and only these packages in the catalog.
func bareMachine(t *testing.T, packages ...pkg) (toolsDir, pathDir string) {
	t.Helper()
	toolsDir, pathDir = t.TempDir(), t.TempDir()
	t.Setenv("FOREWARM_TOOLS", toolsDir)
	t.Setenv("PATH", pathDir)
	whole := catalog
	catalog = packages
	t.Cleanup(func() { catalog = whole })
	return toolsDir, pathDir
}

func writeScript(t *testing.T, path, body string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755))
}

func TestAMissingProgramSaysHowToGetIt(t *testing.T) {
	bareMachine(t, pkg{name: "etcd", programs: []string{"etcd"}})

	_, err := Path("etcd")
	assert.ErrorContains(t, err, "run `make tools TOOLS=etcd`")
	_, err = Path("etcdd")
	assert.ErrorContains(t, err, `unknown program "etcdd"`)
}

func TestAProgramThatCannotBeFetchedSaysWhatToInstall(t *testing.T) {
	for name, test := range map[string]struct {
		pkg    pkg
		advice string
	}{
		"from conda-forge":  {pkg{conda: []string{"etcd"}}, "put micromamba, mamba or conda on PATH"},
		"from the system":   {pkg{system: []string{"chromium"}}, "Install chromium with your package manager"},
		"from Debian alone": {pkg{debian: &deb{name: "runc"}}, "It needs Debian"},
	} {
		t.Run(name, func(t *testing.T) {
			test.pkg.name, test.pkg.programs = "tool", []string{"tool"}
			bareMachine(t, test.pkg)

			assert.ErrorContains(t, Install(t.Context(), io.Discard, "tool"), test.advice)
		})
	}
}

func TestACopyOnTheMachineIsUsed(t *testing.T) {
	toolsDir, pathDir := bareMachine(t, pkg{name: "browser", programs: []string{"browser"}, system: []string{"browser", "other-name"}})
	writeScript(t, filepath.Join(pathDir, "other-name"), "")

	require.NoError(t, Install(t.Context(), io.Discard, "browser"))

	target, err := os.Readlink(filepath.Join(toolsDir, "bin", "browser"))
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(pathDir, "other-name"), target)
}

func TestCondaIsAskedForThePinnedVersionFromCondaForgeAlone(t *testing.T) {
	toolsDir, pathDir := bareMachine(t, pkg{name: "etcd", version: "3.4.16", programs: []string{"etcd"}, conda: []string{"etcd"}})
	writeScript(t, filepath.Join(pathDir, "mamba"), `echo "$@"; exit 1`)

	err := Install(t.Context(), io.Discard, "etcd")

	assert.ErrorContains(t, err, "--prefix "+filepath.Join(toolsDir, "etcd-3.4.16")+" --override-channels --channel conda-forge etcd=3.4.16")
}

func TestAnInterruptedInstallIsNotUsed(t *testing.T) {
	p := pkg{name: "etcd", version: "1", programs: []string{"etcd"}}
	toolsDir, _ := bareMachine(t, p)
	require.NoError(t, os.MkdirAll(filepath.Join(p.home(toolsDir), "bin"), 0o755))
	writeScript(t, filepath.Join(p.home(toolsDir), "bin", "etcd"), "")

	_, err := Path("etcd")

	assert.ErrorContains(t, err, "not installed")
}

func TestEveryDownloadIsPinnedAndOverHTTPS(t *testing.T) {
	for _, p := range catalog {
		if p.conda != nil || p.release != nil || p.module != "" {
			assert.NotEmpty(t, p.version, p.name)
		}
		for _, name := range p.conda {
			assert.Len(t, condaPins[name+"="+p.version].sha256, 64, "%s needs an entry in condaPins", name)
		}
		if p.release != nil {
			assert.True(t, strings.HasPrefix(p.release.folder, "https://"), p.name)
			assert.Contains(t, p.release.folder+p.release.file, "{version}", p.name)
		}
	}
}

func TestACondaPackageMustHaveThePinnedChecksum(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(home, "conda-meta"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(home, "conda-meta", "etcd-1-h0.json"), []byte(`{"sha256": "abc"}`), 0o644))

	assert.NoError(t, checkCondaSum(home, "etcd-1-h0", "abc"))
	assert.EqualError(t, checkCondaSum(home, "etcd-1-h0", "def"), "etcd-1-h0 has checksum abc, but def is pinned")
}
