// Package image builds Forewarm's container image with no container engine.
package image

import (
	"context"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/forewarm/forewarm/internal/dev/tools"
)

const rootsFile = "etc/ssl/certs/ca-certificates.crt"

// WriteFiles puts all that the image holds into dir: the two commands, and the roots that HTTPS needs.
func WriteFiles(ctx context.Context, dir, arch, version string) error {
	if err := writeRoots(dir); err != nil {
		return err
	}
	return Compile(ctx, dir, arch, version, "./cmd/forewarm", "./cmd/forewarm-idle")
}

// Compile builds packages of this checkout into dir, as static programs for Linux.
func Compile(ctx context.Context, dir, arch, version string, packages ...string) error {
	return CompileFor(ctx, dir, "linux", arch, version, packages...)
}

// CompileFor is Compile for any operating system.
func CompileFor(ctx context.Context, dir, system, arch, version string, packages ...string) error {
	root, err := tools.ModuleRoot()
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	args := []string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -X main.version=" + version, "-o", dir + "/"}
	build := exec.CommandContext(ctx, "go", append(args, packages...)...)
	build.Dir = root
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("compile for %s/%s: %w\n%s", system, arch, err, output)
	}
	return nil
}

// writeRoots takes Mozilla's roots from a pinned module, so that the image does not depend on the machine that built it.
func writeRoots(dir string) error {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a PEM file cannot say that a root is only partly trusted
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	path := filepath.Join(dir, rootsFile)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, roots, 0o644)
}
