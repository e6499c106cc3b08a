//go:build !linux

package testcluster

import (
	"errors"
	"os/exec"
)

func startIsolated(*exec.Cmd, string) (*Process, error) {
	return nil, errors.New("a private network namespace needs Linux")
}
