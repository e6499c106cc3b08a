package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

// A release is the makers' own download for Linux. Its fields may hold {version}, {arch} and {program}.
type release struct {
	folder    string // URL
	file      string // a .tar.gz, or the program itself
	checksums string // the SHA-256 list that the makers publish beside it
}

func installRelease(ctx context.Context, p pkg, home string) error {
	if err := os.MkdirAll(filepath.Join(home, "bin"), 0o755); err != nil {
		return err
	}
	for _, program := range p.programs {
		fill := strings.NewReplacer("{version}", p.version, "{arch}", runtime.GOARCH, "{program}", program).Replace
		file := fill(p.release.file)
		data, err := downloadVerified(ctx, fill(p.release.folder), file, fill(p.release.checksums))
		if err != nil {
			return err
		}
		if strings.HasSuffix(file, ".tar.gz") {
			if data, err = extract(data, program); err != nil {
				return fmt.Errorf("unpack %s: %w", file, err)
			}
		}
		if err := os.WriteFile(filepath.Join(home, "bin", program), data, 0o755); err != nil {
			return err
		}
	}
	return nil
}

func downloadVerified(ctx context.Context, folder, file, checksums string) ([]byte, error) {
	list, err := download(ctx, folder+"/"+checksums)
	if err != nil {
		return nil, err
	}
	want, listed := checksumOf(file, string(list))
	if !listed {
		return nil, fmt.Errorf("%s has no checksum for %s", checksums, file)
	}
	data, err := download(ctx, folder+"/"+file)
	if err != nil {
		return nil, err
	}
	if got := sha256.Sum256(data); !strings.EqualFold(hex.EncodeToString(got[:]), want) {
		return nil, fmt.Errorf("%s has checksum %x, but %s says %s", file, got, checksums, want)
	}
	return data, nil
}

// checksumOf reads sha256sum's format, or a file that holds one checksum and no name.
func checksumOf(file, list string) (string, bool) {
	if fields := strings.Fields(list); len(fields) == 1 {
		return fields[0], true
	}
	for line := range strings.Lines(list) {
		if fields := strings.Fields(line); len(fields) == 2 && strings.TrimPrefix(fields[1], "*") == file {
			return fields[0], true
		}
	}
	return "", false
}

func download(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("get %s: %s", url, response.Status)
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", url, err)
	}
	return data, nil
}

func extract(archive []byte, program string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("it holds no %s", program)
		case err != nil:
			return nil, err
		case header.Typeflag == tar.TypeReg && path.Base(header.Name) == program:
			return io.ReadAll(files)
		}
	}
}
