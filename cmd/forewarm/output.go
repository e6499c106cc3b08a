package main

import (
	"encoding/json"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

// addOutputFlag adds --output with the given formats, or with table, json and yaml.
func addOutputFlag(cmd *cobra.Command, formats ...string) *choice {
	if len(formats) == 0 {
		formats = []string{"table", "json", "yaml"}
	}
	return addChoiceFlag(cmd, "output", "o", "the output format", formats...)
}

// printData writes data as JSON or YAML, or else calls table, whose tab-separated cells it lines up.
func printData[T any](out io.Writer, format *choice, data T, table func(io.Writer)) error {
	switch format.value {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(data)
	case "yaml":
		text, err := yaml.Marshal(data)
		if err == nil {
			_, err = out.Write(text)
		}
		return err
	default:
		columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		table(columns)
		return columns.Flush()
	}
}

// printable makes outside text fit for one cell, so that it cannot steer the terminal or break the columns.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}
