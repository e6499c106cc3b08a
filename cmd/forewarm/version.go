package main

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is set with -ldflags "-X main.version=...".
var version string

func releaseName() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

// ownImage is the name that `make image` gives. A tag cannot hold the + of a build from a changed checkout.
func ownImage() string { return "forewarm:" + strings.ReplaceAll(releaseName(), "+", "-") }

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs}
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
