// Command build makes Forewarm's container image. `make image` and the Dockerfile run it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/forewarm/forewarm/internal/dev/image"
)

var (
	arches  = flag.String("arch", runtime.GOARCH, "architectures, separated by commas or spaces")
	version = flag.String("version", "dev", "what `forewarm version` prints")
	tagText = flag.String("image", "forewarm:dev", "the image's name and tag")
	push    = flag.Bool("push", false, "push one multi-architecture image, and write no archive")
	dist    = flag.String("dist", "dist", "the folder for the archives, one for each architecture")
	files   = flag.String("files", "", "only write the image's files into this folder")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, strings.Fields(strings.ReplaceAll(*arches, ",", " ")))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "build the image:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, arches []string) error {
	if len(arches) == 0 {
		return errors.New("name an architecture, such as amd64 or arm64")
	}
	if *files != "" {
		return image.WriteFiles(ctx, *files, arches[0], *version)
	}
	tag, err := name.NewTag(*tagText)
	if err != nil {
		return err
	}
	if *push && !strings.Contains(*tagText, "/") {
		return fmt.Errorf("%s names no registry to push to: set IMAGE, such as registry.example.org/%[1]s", *tagText)
	}
	images := make([]v1.Image, len(arches))
	for i, arch := range arches {
		fmt.Printf("Building for linux/%s.\n", arch)
		if images[i], err = image.Build(ctx, arch, *version); err != nil {
			return err
		}
	}
	if !*push {
		return writeArchives(tag, arches, images)
	}
	digest, err := image.Push(ctx, tag, images...)
	if err == nil {
		fmt.Printf("Pushed %s@%s\n", tag, digest)
	}
	return err
}

func writeArchives(tag name.Tag, arches []string, images []v1.Image) error {
	if err := os.MkdirAll(*dist, 0o755); err != nil {
		return err
	}
	for i, arch := range arches {
		path := filepath.Join(*dist, "forewarm-"+arch+".tar")
		if err := tarball.WriteToFile(path, tag, images[i]); err != nil {
			return fmt.Errorf("write %s: %w", path, err)
		}
		fmt.Printf("Wrote %s as %s\n", tag, path)
	}
	return nil
}
