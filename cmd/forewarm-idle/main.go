// Command forewarm-idle keeps a container running, so that its image stays on the node.
// It runs inside other people's images, so it is static and needs nothing from them.
//
//	forewarm-idle                           wait for SIGTERM or SIGINT
//	forewarm-idle install PATH              copy this program to PATH
//	forewarm-idle timeout DURATION COMMAND  run a warm-up step, and end it after DURATION
package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 0:
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, syscall.SIGTERM, os.Interrupt)
		<-stop
	case len(args) == 2 && args[0] == "install":
		if err := install(args[1]); err != nil {
			exit(1, "forewarm-idle: install "+args[1]+": "+err.Error())
		}
	case len(args) > 2 && args[0] == "timeout":
		runWithin(args[1], args[2:])
	default:
		exit(2, "usage: forewarm-idle [install PATH | timeout DURATION COMMAND...]")
	}
}

// exit does without fmt, which would add to the memory of every cached image.
func exit(status int, message string) {
	_, _ = os.Stderr.WriteString(message + "\n")
	os.Exit(status)
}

// install renames a finished copy into place: an init container can run again while the old copy is executing.
func install(path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	defer os.Remove(target.Name())
	_, err = io.Copy(target, source)
	if err := errors.Join(err, target.Chmod(0o755), target.Close()); err != nil {
		return err
	}
	return os.Rename(target.Name(), path)
}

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
