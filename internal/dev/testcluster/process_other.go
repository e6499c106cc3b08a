//go:build !linux

package testcluster

import "syscall"

// With no parent-death signal, children stay in our process group, where Ctrl-C reaches them.
func childAttributes() *syscall.SysProcAttr { return nil }
