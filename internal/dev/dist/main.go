// Command dist packs the command and the manifests for download, and lists the checksums of a release. `make dist` runs it.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"github.com/forewarm/forewarm/internal/dev/image"
)

const checksumsFile = "SHA256SUMS"

var (
	platforms = flag.String("platforms", "", "the command's platforms, such as linux/amd64, separated by commas or spaces")
	version   = flag.String("version", "dev", "what `forewarm version` prints")
	dist      = flag.String("dist", "dist", "the folder of the release")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "build the release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if err := os.MkdirAll(*dist, 0o755); err != nil {
		return err
	}
	for platform := range strings.FieldsSeq(strings.ReplaceAll(*platforms, ",", " ")) {
		fmt.Printf("Building the command for %s.\n", platform)
		if err := packCommand(ctx, platform); err != nil {
			return err
		}
	}
	if err := writeArchive(filepath.Join(*dist, "forewarm-"+*version+"-manifests.tar.gz"), os.DirFS("deploy/manifests")); err != nil {
		return err
	}
	return writeChecksums(*dist)
}

func packCommand(ctx context.Context, platform string) error {
	system, arch, ok := strings.Cut(platform, "/")
	if !ok {
		return fmt.Errorf("%q is not a platform: write one such as linux/amd64", platform)
	}
	dir, err := os.MkdirTemp("", "forewarm-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := errors.Join(
		image.CompileFor(ctx, dir, system, arch, *version, "./cmd/forewarm"),
		os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("examples")),
		os.CopyFS(filepath.Join(dir, "docs"), os.DirFS("docs")),
	); err != nil {
		return err
	}
	extension := ".tar.gz"
	if system == "windows" {
		extension = ".zip"
	}
	return writeArchive(filepath.Join(*dist, "forewarm-"+*version+"-"+system+"-"+arch+extension), os.DirFS(dir))
}

// writeChecksums lists every other file of the folder, in the form that `sha256sum --check` reads.
func writeChecksums(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var list []byte
	for _, entry := range entries {
		if entry.IsDir() || entry.Name() == checksumsFile {
			continue
		}
		data, err := fs.ReadFile(os.DirFS(dir), entry.Name())
		if err != nil {
			return err
		}
		list = fmt.Appendf(list, "%x  %s\n", sha256.Sum256(data), entry.Name())
	}
	return os.WriteFile(filepath.Join(dir, checksumsFile), list, 0o644)
}
