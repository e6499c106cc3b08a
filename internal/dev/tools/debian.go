package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A deb is a package of the distribution. It is unpacked, not installed, so it needs no root and starts no service.
type deb struct {
	name          string
	folder        string // where it keeps its programs
	withLibraries bool   // also unpack the dependencies that this machine lacks
}

func installDeb(ctx context.Context, p pkg, home string) error {
	lists := filepath.Join(filepath.Dir(home), "apt-lists")
	archives := filepath.Join(home, "archives")
	for _, dir := range []string{filepath.Join(lists, "partial"), filepath.Join(archives, "partial"), filepath.Join(home, "bin")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	fetch := []string{"download", p.debian.name}
	if p.debian.withLibraries {
		fetch = []string{"install", "--yes", "--download-only", "--reinstall", "--no-install-recommends", p.debian.name}
	}
	for _, args := range [][]string{{"update"}, fetch} {
		cmd := exec.CommandContext(ctx, "apt-get", append([]string{
			"-qq", "-o", "Debug::NoLocking=true", "-o", "Dir::State::Lists=" + lists,
			"-o", "Dir::Cache=" + lists, "-o", "Dir::Cache::Archives=" + archives,
		}, args...)...)
		cmd.Dir = archives
		if err := run(cmd); err != nil {
			return err
		}
	}
	root := filepath.Join(home, "root")
	if err := unpackDebs(ctx, archives, root); err != nil {
		return err
	}
	for _, program := range p.programs {
		if err := p.debian.expose(root, program, filepath.Join(home, "bin", program)); err != nil {
			return err
		}
	}
	return os.RemoveAll(archives)
}

func unpackDebs(ctx context.Context, archives, root string) error {
	entries, err := os.ReadDir(archives)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".deb" {
			continue
		}
		if err := run(exec.CommandContext(ctx, "dpkg-deb", "--extract", filepath.Join(archives, entry.Name()), root)); err != nil {
			return err
		}
	}
	return nil
}

// expose makes an unpacked program runnable at path.
func (d deb) expose(root, program, path string) error {
	unpacked := filepath.Join(root, d.folder, program)
	if _, err := os.Stat(unpacked); err != nil {
		return err
	}
	if !d.withLibraries {
		return os.Symlink(unpacked, path)
	}
	var libraries []string
	for _, pattern := range []string{"lib/*-linux-*", "usr/lib/*-linux-*", "usr/lib/*-linux-*/pulseaudio"} {
		found, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil {
			return err
		}
		libraries = append(libraries, found...)
	}
	script := fmt.Sprintf("#!/bin/sh\nLD_LIBRARY_PATH=%s exec %s \"$@\"\n", shellQuote(strings.Join(libraries, ":")), shellQuote(unpacked))
	return os.WriteFile(path, []byte(script), 0o755)
}

func shellQuote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
