package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
)

// ModuleDir returns the folder in the module cache of the module that a program is built from, at the program's version.
func ModuleDir(ctx context.Context, program, module string) (string, error) {
	p, err := packageOf(program)
	if err != nil {
		return "", err
	}
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", module+"@v"+p.version)
	// Outside the checkout, so that its go.sum stays as it is.
	cmd.Dir, cmd.Stderr = os.TempDir(), &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("download %s: %w\n%s%s", module, err, output, &complaint)
	}
	var download struct{ Dir string }
	if err := json.Unmarshal(output, &download); err != nil {
		return "", fmt.Errorf("download %s: %w", module, err)
	}
	return download.Dir, nil
}
