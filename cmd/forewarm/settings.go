package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/knadh/koanf/providers/env/v2"
	"github.com/knadh/koanf/providers/posflag"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"

	"github.com/forewarm/forewarm/config"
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

// layerRunSettings puts the file over the flags' defaults, and the environment and the command line over the file.
func layerRunSettings(flags *pflag.FlagSet, file *config.File) (settings runSettings, err error) {
	layers := koanf.New(".")
	if file.Namespace != "" {
		err = layers.Set("namespace", file.Namespace)
	}
	if err = errors.Join(err, layers.Load(posflag.Provider(flags, ".", layers), nil), layers.Unmarshal("", &settings)); err != nil {
		return settings, fmt.Errorf("combine the settings: %w", err)
	}
	return settings, nil
}
