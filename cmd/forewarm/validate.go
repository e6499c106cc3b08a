package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/forewarm/forewarm/config"
)

// verdict is what validate prints as JSON or YAML.
type verdict struct {
	Valid    bool            `json:"valid"`
	Pools    []string        `json:"pools"`
	Problems config.Problems `json:"problems"`
}

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate --config FILE",
		Short: "Check a configuration file, or WarmPool manifests",
		Long: "Report every problem in a configuration file, each with its line, its field and the fix.\n" +
			"It needs no cluster, reads no other file and fetches nothing.",
		Example: "  forewarm validate --config examples/weekdays.yaml\n  forewarm validate --warm-pools manifests/",
		Args:    cobra.NoArgs,
	}
	path, output := addConfigFlag(cmd), addOutputFlag(cmd)
	addWarmPoolsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result := verdict{Pools: []string{}, Problems: config.Problems{}}
		file, warmPools, err := loadDefinitions(cmd, *path)
		if err == nil {
			result.Valid, result.Pools = true, append(result.Pools, file.PoolNames()...)
			for _, pool := range warmPools {
				result.Pools = append(result.Pools, pool.Name)
			}
		} else if !errors.As(err, &result.Problems) {
			return err
		}
		err = printData(cmd.OutOrStdout(), output, result, func(w io.Writer) {
			if result.Valid {
				fmt.Fprintf(w, "%s is valid: %s.\n", printable(inputsOf(cmd, *path)), counted(len(result.Pools), "pool"))
			} else {
				printProblems(cmd.ErrOrStderr(), result.Problems)
			}
		})
		if err == nil && !result.Valid {
			return errReported
		}
		return err
	}
	return cmd
}

func printProblems(w io.Writer, problems config.Problems) {
	for _, problem := range problems {
		fix := problem.Fix
		problem.Fix = ""
		fmt.Fprintf(w, "%s\n    fix: %s\n", printable(problem.String()), printable(fix))
	}
	fmt.Fprintf(w, "Found %s.\n", counted(len(problems), "problem"))
}
