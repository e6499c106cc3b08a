package image

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// settings are those of the Dockerfile's last stage.
var settings = v1.Config{User: "65532:65532", Entrypoint: []string{"/forewarm"}}

// Build compiles and packs Forewarm's image for one architecture.
func Build(ctx context.Context, arch, version string) (v1.Image, error) {
	dir, err := os.MkdirTemp("", "forewarm-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := WriteFiles(ctx, dir, arch, version); err != nil {
		return nil, err
	}
	return Pack(os.DirFS(dir), arch, settings)
}

// Pack makes an image of one layer. The same files give the same digest, whoever owns them and whenever they were made.
func Pack(files fs.FS, arch string, config v1.Config) (v1.Image, error) {
	archive, err := Tar(files)
	if err != nil {
		return nil, fmt.Errorf("pack the image's files: %w", err)
	}
	layer, err := tarball.LayerFromOpener(
		func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// Tar packs files with no owners or times, so that the same files give the same bytes.
func Tar(files fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			return writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: 0o755})
		}
		return addFile(writer, files, path)
	})
	if err != nil {
		return nil, err
	}
	err = writer.Close()
	return archive.Bytes(), err
}

func addFile(writer *tar.Writer, files fs.FS, path string) error {
	info, err := fs.Stat(files, path)
	if err != nil {
		return err
	}
	data, err := fs.ReadFile(files, path)
	if err != nil {
		return err
	}
	// Whatever the builder's umask, the image's user has to be able to read the file.
	header := &tar.Header{Name: path, Size: int64(len(data)), Mode: 0o644}
	if info.Mode()&0o100 != 0 {
		header.Mode = 0o755
	}
	if err := writer.WriteHeader(header); err != nil {
		return err
	}
	_, err = writer.Write(data)
	return err
}

// Push uploads one image for each architecture under one tag, with the credentials of `docker login`.
func Push(ctx context.Context, tag name.Tag, images ...v1.Image) (v1.Hash, error) {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return v1.Hash{}, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return v1.Hash{}, fmt.Errorf("push %s: %w", tag, err)
	}
	return index.Digest()
}
