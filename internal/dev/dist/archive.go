package main

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/forewarm/forewarm/internal/dev/image"
)

// writeArchive writes a .zip or else a .tar.gz, by the path's extension.
func writeArchive(path string, files fs.FS) error {
	var packed bytes.Buffer
	var err error
	if filepath.Ext(path) == ".zip" {
		writer := zip.NewWriter(&packed)
		err = errors.Join(writer.AddFS(files), writer.Close())
	} else {
		writer := gzip.NewWriter(&packed)
		archive, tarErr := image.Tar(files)
		_, err = writer.Write(archive)
		err = errors.Join(tarErr, err, writer.Close())
	}
	if err != nil {
		return fmt.Errorf("pack %s: %w", path, err)
	}
	return os.WriteFile(path, packed.Bytes(), 0o644)
}
