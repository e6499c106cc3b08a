package main

import (
	"fmt"
	"strings"

	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"
)

const environmentPrefix = "FOREWARM_"

// flagsFromEnvironment fills each flag that the command line left out from its FOREWARM_* variable.
func flagsFromEnvironment(flags *pflag.FlagSet) error {
	environment := koanf.New(".")
	if err := environment.Load(env.Provider(".", env.Opt{Prefix: environmentPrefix}), nil); err != nil {
		return fmt.Errorf("read the environment: %w", err)
	}
	var failure error
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := environmentPrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := environment.String(variable)
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			failure = fmt.Errorf("%s: %w", variable, err)
		}
	})
	return failure
}
