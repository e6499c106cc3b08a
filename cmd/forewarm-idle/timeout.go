package main

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

// The exit statuses are those of coreutils' timeout.
const (
	timedOut  = 124
	cannotRun = 127
	signalled = 128
)

// runWithin runs a warm-up step, and exits as it does. This is a container's first process, so all that the step started ends with it.
func runWithin(limit string, command []string) {
	timeout, err := time.ParseDuration(limit)
	if err != nil {
		exit(2, "forewarm-idle: "+err.Error())
	}
	step := exec.Command(command[0], command[1:]...)
	step.Stdin, step.Stdout, step.Stderr = os.Stdin, os.Stdout, os.Stderr
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
	if err := step.Start(); err != nil {
		exit(cannotRun, err.Error())
	}
	go func() {
		for received := range stop {
			_ = step.Process.Signal(received) // it may have ended
		}
	}()
	timer := time.AfterFunc(timeout, func() { _ = step.Process.Kill() })
	_ = step.Wait() // its state says how it ended
	if !timer.Stop() {
		exit(timedOut, "\ntimed out after "+limit)
	}
	if status := step.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		os.Exit(signalled + int(status.Signal()))
	}
	os.Exit(step.ProcessState.ExitCode())
}
