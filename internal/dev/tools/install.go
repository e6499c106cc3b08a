package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// completeMarker is written last, so an interrupted install is never taken for a whole one.
const completeMarker = ".complete"

// Install puts each missing program into Dir, and links all of them into its bin folder.
func Install(ctx context.Context, progress io.Writer, programs ...string) error {
	dir, err := Dir()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, "bin"), 0o755); err != nil {
		return err
	}
	unlock, err := Lock(dir)
	if err != nil {
		return err
	}
	defer unlock()

	var failures []error
	for _, program := range programs {
		p, err := packageOf(program)
		if err == nil {
			err = p.provide(ctx, progress, dir, program)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// Lock keeps other processes that also call it out of a folder.
func Lock(dir string) (unlock func(), err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), folder.Close())
	}
	return func() { _ = folder.Close() }, nil
}

func (p pkg) provide(ctx context.Context, progress io.Writer, dir, program string) error {
	if _, err := p.find(dir, program); err != nil {
		if err := p.install(ctx, progress, dir); err != nil {
			return fmt.Errorf("install %s: %w\n%s", p.name, err, p.advice())
		}
	}
	path, err := p.find(dir, program)
	if err != nil {
		return fmt.Errorf("find %s: %w: delete %s and try again", program, err, p.home(dir))
	}
	link := filepath.Join(dir, "bin", program)
	if target, _ := os.Readlink(link); target == path || link == path {
		return nil
	}
	if err := os.RemoveAll(link); err != nil {
		return err
	}
	return os.Symlink(path, link)
}

type source struct {
	name    string
	install func(ctx context.Context, p pkg, home string) error
}

func (p pkg) sources() []source {
	var usable []source
	if p.conda != nil && condaClient() != "" {
		usable = append(usable, source{"conda-forge", installConda})
	}
	if _, err := exec.LookPath("apt-get"); err == nil && p.debian != nil {
		usable = append(usable, source{"the distribution", installDeb})
	}
	if p.release != nil && runtime.GOOS == "linux" {
		usable = append(usable, source{"its makers' release", installRelease})
	}
	if p.module != "" {
		usable = append(usable, source{"its Go module, which takes a few minutes", installModule})
	}
	return usable
}

func (p pkg) install(ctx context.Context, progress io.Writer, dir string) error {
	sources := p.sources()
	if len(sources) == 0 {
		return errors.New("this machine has no way to fetch it")
	}
	home := p.home(dir)
	var failures []error
	for _, from := range sources {
		if err := os.RemoveAll(home); err != nil {
			return err
		}
		_, _ = fmt.Fprintf(progress, "installing %s from %s\n", filepath.Base(home), from.name)
		err := from.install(ctx, p, home)
		if err == nil {
			err = p.check(home)
		}
		if err == nil {
			return os.WriteFile(filepath.Join(home, completeMarker), nil, 0o644)
		}
		failures = append(failures, fmt.Errorf("from %s: %w", from.name, err))
	}
	return errors.Join(append(failures, os.RemoveAll(home))...)
}

func (p pkg) check(home string) error {
	for _, program := range p.programs {
		if _, err := exec.LookPath(filepath.Join(home, "bin", program)); err != nil {
			return fmt.Errorf("it holds no %s", program)
		}
	}
	return nil
}

func (p pkg) advice() string {
	switch {
	case p.system != nil:
		return fmt.Sprintf("Install %s with your package manager, so that it is on PATH, and try again.", p.system[0])
	case p.conda != nil:
		return "Check the network, or put micromamba, mamba or conda on PATH, and try again."
	case p.module != "":
		return "Check that the go command can reach its module proxy, and try again."
	default:
		return "It needs Debian, or a system derived from it, with a working apt-get."
	}
}

func installModule(ctx context.Context, p pkg, home string) error {
	cmd := exec.CommandContext(ctx, "go", "install", p.module+"@v"+p.version)
	cmd.Env = append(os.Environ(), "GOBIN="+filepath.Join(home, "bin"))
	return run(cmd)
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, strings.TrimSpace(string(output)))
	}
	return nil
}
