package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/scheduler"
)

// choice is a flag that takes one of a few words. The first is its default.
type choice struct {
	value string
	words []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.words, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.words, value) {
		return fmt.Errorf("write one of %s", strings.Join(c.words, ", "))
	}
	c.value = value
	return nil
}

func addChoiceFlag(cmd *cobra.Command, name, shorthand, usage string, words ...string) *choice {
	flag := &choice{value: words[0], words: words}
	cmd.Flags().VarP(flag, name, shorthand, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
	return flag
}

// length is a flag that takes a duration as the configuration file does. It keeps the text for the server.
type length struct {
	text  string
	value time.Duration
}

func (l *length) String() string { return l.text }
func (l *length) Type() string   { return "duration" }

func (l *length) Set(text string) (err error) {
	l.text = text
	l.value, err = config.ParseDuration(text)
	return err
}

func (l *length) given() bool { return l.text != "" }

func (l *length) or(fallback time.Duration) time.Duration {
	if l.given() {
		return l.value
	}
	return fallback
}

func addLengthFlag(cmd *cobra.Command, name, usage string) *length {
	flag := &length{}
	cmd.Flags().Var(flag, name, usage)
	return flag
}

// poolTime is a flag for an instant. One written with no offset is read in each pool's own zone.
type poolTime struct {
	text   string
	time   time.Time
	isWall bool
}

func addPoolTimeFlag(cmd *cobra.Command, name, usage string) *poolTime {
	flag := &poolTime{time: time.Now().Truncate(time.Second)}
	cmd.Flags().Var(flag, name, usage+": 2027-03-01T09:00:00Z, or 2027-03-01T09:00 or 2027-03-01 in the pool's time zone")
	return flag
}

func (p *poolTime) String() string { return cmp.Or(p.text, "now") }
func (p *poolTime) Type() string   { return "time" }

func (p *poolTime) Set(text string) error {
	if text == "now" {
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil && parsed.Year() >= 1970 && parsed.Year() < 9000 {
			*p = poolTime{text, parsed, !strings.Contains(layout, "Z")}
			return nil
		}
	}
	return errors.New("write a time such as 2027-03-01T09:00:00Z, 2027-03-01T09:00 or 2027-03-01")
}

func (p *poolTime) in(pool config.Pool) time.Time {
	if p.isWall {
		return scheduler.WallInterval(p.time, p.time, pool.Policy.Location).Start
	}
	return p.time
}

// addConfigFlag adds --config. The caller marks it as required where it is.
func addConfigFlag(cmd *cobra.Command) *string {
	path := cmd.Flags().StringP("config", "c", "", "the configuration `file`")
	cobra.CheckErr(cmd.MarkFlagFilename("config", "yaml", "yml"))
	return path
}

// flagText is empty if the command has no such flag.
func flagText(cmd *cobra.Command, name string) string {
	text, _ := cmd.Flags().GetString(name)
	return text
}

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
		warn(s.cmd, "--%s is given twice: %q is used, and %q is not read", s.flag.Name, value, first)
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

const environmentPrefix = "FOREWARM_"

// flagsFromEnvironment fills each flag that the command line left out from its FOREWARM_* variable.
func flagsFromEnvironment(flags *pflag.FlagSet) (failure error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := environmentPrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if flag.Changed || value == "" || flag.Name == "help" || flag.Name == "version" {
			return
		}
		if err := flags.Set(flag.Name, value); err != nil {
			failure = fmt.Errorf("%s: %w", variable, err)
		}
	})
	return failure
}

// noArgs is cobra.NoArgs with a message for `forewarm validate FILE`, which cobra calls an unknown command.
func noArgs(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flags().Lookup("config") != nil:
		return fmt.Errorf("%s takes no argument, and got %q; name a config file with --config", cmd.Name(), args[0])
	}
	return fmt.Errorf("%s takes no argument, and got %q", cmd.Name(), args[0])
}
