package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// inputFlags say what a command works on. A second value would silently leave the first unread.
var inputFlags = []string{"config", "file", "csv", "pool", "warm-pools"}

// singleInput is such a flag. Other flags take their last value, so that an alias or the chart's extraArgs can override one.
type singleInput struct {
	pflag.Value
	cmd  *cobra.Command
	flag *pflag.Flag
}

func (s singleInput) Set(value string) error {
	if first := s.String(); s.flag.Changed && value != first {
		// The chart always passes --config, so a refusal would stop a daemon that gets another from extraArgs.
		if s.cmd.Name() != "run" {
			return fmt.Errorf("it is already %q, and takes only one value", first)
		}
		fmt.Fprintf(s.cmd.ErrOrStderr(), "warning: --%s is given twice: %q is used, and %q is not read\n", s.flag.Name, value, first)
	}
	return s.Value.Set(value)
}

func takeInputsOnce(commands []*cobra.Command) {
	for _, cmd := range commands {
		for _, name := range inputFlags {
			if flag := cmd.Flags().Lookup(name); flag != nil && flag.Value.Type() == "string" {
				flag.Value = singleInput{flag.Value, cmd, flag}
			}
		}
	}
}
