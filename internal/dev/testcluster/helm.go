package testcluster

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/forewarm/forewarm/internal/dev/tools"
)

// Helm runs helm in the checkout, away from the user's own settings, and returns what it printed.
// Values are YAML, for commands that take them. With no kubeconfig there is no cluster.
func Helm(kubeconfig, values string, args ...string) (string, error) {
	path, err := tools.Path("helm")
	if err != nil {
		return "", err
	}
	home, err := os.MkdirTemp("", "forewarm-helm-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	cmd := exec.Command(path, args...)
	if cmd.Dir, err = tools.ModuleRoot(); err != nil {
		return "", err
	}
	if values != "" {
		cmd.Args, cmd.Stdin = append(cmd.Args, "--values=-"), strings.NewReader(values)
	}
	cmd.Env = append(Environment(), "KUBECONFIG="+cmp.Or(kubeconfig, os.DevNull), "KUBECACHEDIR="+filepath.Join(home, "kube"),
		"HELM_CACHE_HOME="+home, "HELM_CONFIG_HOME="+home, "HELM_DATA_HOME="+home)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s%s", strings.Join(args, " "), err, printed, &complaints)
	}
	return string(printed), nil
}
