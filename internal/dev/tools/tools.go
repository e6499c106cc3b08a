// Package tools installs and finds the outside programs that the tests, the linter and the demo run.
//
// `make tools` installs them into $FOREWARM_TOOLS, or else .tools in the checkout. Code then asks for one by name:
//
//	path, err := tools.Path("promtool")
//
// The names are the programs listed in catalog.go. Tests can call testcluster.Program(t, name) instead.
package tools

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Read once, because a test may change directory later.
var startDir, errStartDir = os.Getwd()

// ModuleRoot is the top of the checkout that this process was started in.
func ModuleRoot() (string, error) {
	if errStartDir != nil {
		return "", fmt.Errorf("find the checkout: %w", errStartDir)
	}
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no go.mod above %s: run this inside the checkout", startDir)
}

// Dir is the folder that programs are installed into.
func Dir() (string, error) {
	if dir := os.Getenv("FOREWARM_TOOLS"); dir != "" {
		return filepath.Abs(dir)
	}
	root, err := ModuleRoot()
	if err != nil {
		return "", err
	}
	return filepath.Join(root, ".tools"), nil
}

// Path returns the absolute path of a program. If it is missing, the error says how to get it.
func Path(program string) (string, error) {
	p, err := packageOf(program)
	if err != nil {
		return "", err
	}
	dir, err := Dir()
	if err != nil {
		return "", err
	}
	path, err := p.find(dir, program)
	if err != nil {
		return "", fmt.Errorf("%s is not installed in %s: run `make tools TOOLS=%s`, or `make tools` for all that the tests need",
			program, dir, program)
	}
	return path, nil
}

func packageOf(program string) (pkg, error) {
	for _, p := range catalog {
		if slices.Contains(p.programs, program) {
			return p, nil
		}
	}
	return pkg{}, fmt.Errorf("unknown program %q: add it to internal/dev/tools/catalog.go", program)
}

// home holds the version in its name, so changing a pin installs afresh.
func (p pkg) home(dir string) string {
	if p.version == "" {
		return filepath.Join(dir, p.name)
	}
	return filepath.Join(dir, p.name+"-"+p.version)
}

func (p pkg) find(dir, program string) (string, error) {
	if _, err := os.Stat(filepath.Join(p.home(dir), completeMarker)); err == nil {
		return exec.LookPath(filepath.Join(p.home(dir), "bin", program))
	}
	for _, name := range p.system {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("not installed")
}
