// Command forewarm keeps Kubernetes nodes warm ahead of demand.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

const (
	exitFailure   = 1
	exitWrongCall = 2
)

// errWrongCall marks an error that a command finds in its own flags or arguments.
var errWrongCall = errors.New("wrong call")

// errReported makes a command fail when it has already printed why.
var errReported = errors.New("already reported")

func wrongCall(err error) error { return fmt.Errorf("%w: %w", errWrongCall, err) }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "forewarm",
		Short: "Keep Kubernetes nodes warm ahead of demand",
		Long: "Forewarm keeps Kubernetes nodes warm ahead of demand.\n\n" +
			"Every flag can also be set in the environment: --token-file is FOREWARM_TOKEN_FILE.\n" +
			"The exit status is 0 for success, 1 for failure and 2 for a wrong call.",
		Version:       releaseName(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newScanCommand(),
		newValidateCommand(),
		newPlanCommand(),
		newRenderCommand(),
		newBacktestCommand(),
		newDoctorCommand(),
		newRunCommand(),
		newVersionCommand(),
	)
	addClientCommands(root)
	takeInputsOnce(root.Commands())
	return root
}

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Whatever fails before a command starts is a fault of the call.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmp.Or(flagsFromEnvironment(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return exitFailure
	case !started || errors.Is(err, errWrongCall):
		fmt.Fprintf(stderr, "forewarm: %s\nSee '%s --help'.\n", printableLines(err.Error()), cmd.CommandPath())
		return exitWrongCall
	default:
		fmt.Fprintf(stderr, "forewarm: %s\n", printableLines(err.Error()))
		return exitFailure
	}
}

// version is the chart's appVersion, unless -ldflags "-X main.version=..." sets another.
var version = "0.2.0"

// releaseName adds the commit to the version, if Go has recorded one.
func releaseName() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%s+%.7s", version, setting.Value)
			}
		}
	}
	return version
}

// ownImage is the name that `make image` gives.
func ownImage() string { return "forewarm:" + version }

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: noArgs}
	output := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{releaseName(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return printData(cmd.OutOrStdout(), output, build, func(w io.Writer) {
			fmt.Fprintf(w, "forewarm %s (%s, %s)\n", build.Version, build.Go, build.Platform)
		})
	}
	return cmd
}
