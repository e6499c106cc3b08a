package main

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheProgram(t *testing.T) {
	program, installed := filepath.Join(t.TempDir(), "forewarm-idle"), filepath.Join(t.TempDir(), "copy")
	output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, ".").CombinedOutput()
	require.NoError(t, err, string(output))

	t.Run("is small and static", func(t *testing.T) {
		info, err := os.Stat(program)
		require.NoError(t, err)
		assert.Less(t, info.Size(), int64(3_000_000))
		if runtime.GOOS == "linux" {
			file, err := elf.Open(program)
			require.NoError(t, err)
			defer file.Close()
			assert.Nil(t, file.Section(".interp"))
		}
	})

	t.Run("installs itself, also over a running copy, which runs until it is stopped", func(t *testing.T) {
		require.NoError(t, exec.Command(program, "install", installed).Run())
		idle := exec.CommandContext(t.Context(), installed)
		require.NoError(t, idle.Start())
		require.NoError(t, exec.Command(program, "install", installed).Run())
		info, err := os.Stat(installed)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o755), info.Mode())

		require.NoError(t, idle.Process.Signal(syscall.SIGKILL))
		assert.EqualError(t, idle.Wait(), "signal: killed")
	})

	t.Run("runs a step until it ends or its time is up", func(t *testing.T) {
		for _, test := range []struct {
			args   []string
			status int
			output string
		}{
			{[]string{"1h", "sh", "-c", "echo fetched"}, 0, "fetched\n"},
			{[]string{"1h", "sh", "-c", "echo denied >&2; exit 3"}, 3, "denied\n"},
			{[]string{"1h", "sh", "-c", "kill -9 $$"}, 137, ""},
			{[]string{"10ms", program}, 124, "\ntimed out after 10ms\n"},
			{[]string{"1h", "no-such-step"}, 127, `exec: "no-such-step": executable file not found in $PATH` + "\n"},
		} {
			step := exec.Command(program, append([]string{"timeout"}, test.args...)...)
			output, _ := step.CombinedOutput()
			assert.Equal(t, test.status, step.ProcessState.ExitCode(), test.args)
			assert.Equal(t, test.output, string(output), test.args)
		}
	})

	t.Run("explains a failure", func(t *testing.T) {
		output, err := exec.Command(program, "install", filepath.Join(t.TempDir(), "missing", "copy")).CombinedOutput()
		assert.EqualError(t, err, "exit status 1")
		assert.Contains(t, string(output), "no such file or directory")

		output, err = exec.Command(program, "sleep").CombinedOutput()
		assert.EqualError(t, err, "exit status 2")
		assert.Contains(t, string(output), "usage:")
	})
}
