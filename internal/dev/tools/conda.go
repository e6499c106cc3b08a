package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// condaPin is one build of a package. The client checks the archive against the sum that it then records.
type condaPin struct{ build, sha256 string }

// condaPins are for Linux on amd64. Other machines take the version's newest build.
var condaPins = map[string]condaPin{
	"etcd=3.4.16":              {"ha8f183a_0", "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4"},
	"golangci-lint=2.12.2":     {"hfc2019e_0", "7947f722958f24886f976d5dd82e2d2699c9a8f560f6427573a6545db051792b"},
	"kubernetes-client=1.34.3": {"h6950dcc_0", "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e"},
	"kubernetes-helm=4.2.0":    {"h519d9b9_0", "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b"},
	"kubernetes-node=1.34.3":   {"h6950dcc_0", "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16"},
	"kubernetes-server=1.34.3": {"h6950dcc_0", "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907"},
	"kustomize=5.8.1":          {"ha8f183a_0", "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856"},
	"prometheus=2.34.0":        {"ha8f183a_0", "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954"},
}

func condaClient() string {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func installConda(ctx context.Context, p pkg, home string) error {
	args := []string{"create", "--yes", "--quiet", "--prefix", home, "--override-channels", "--channel", "conda-forge"}
	sums := map[string]string{}
	for _, name := range p.conda {
		spec := name + "=" + p.version
		if pin, pinned := condaPins[spec]; pinned && runtime.GOOS == "linux" && runtime.GOARCH == "amd64" {
			spec += "=" + pin.build
			sums[strings.ReplaceAll(spec, "=", "-")] = pin.sha256
		}
		args = append(args, spec)
	}
	if err := run(exec.CommandContext(ctx, condaClient(), args...)); err != nil {
		return err
	}
	for build, want := range sums {
		if err := checkCondaSum(home, build, want); err != nil {
			return err
		}
	}
	return nil
}

func checkCondaSum(home, build, want string) error {
	text, err := os.ReadFile(filepath.Join(home, "conda-meta", build+".json"))
	if err != nil {
		return err
	}
	var installed struct {
		SHA256 string `json:"sha256"`
	}
	if err := json.Unmarshal(text, &installed); err != nil {
		return fmt.Errorf("read the record of %s: %w", build, err)
	}
	if installed.SHA256 != want {
		return fmt.Errorf("%s has checksum %s, but %s is pinned", build, installed.SHA256, want)
	}
	return nil
}
