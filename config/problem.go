package config

import (
	"fmt"
	"strconv"
	"strings"
)

// Problem is one mistake in a file or an override.
type Problem struct {
	// File and Line are empty for a mistake in an override.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Field is a path such as pools[0].windows[1].start. From Resolve, it starts at the pool.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// String gives the problem on one line, in the form that editors and CI systems link to the file.
func (p Problem) String() string {
	var parts []string
	if p.Line > 0 {
		parts = append(parts, fmt.Sprintf("%s:%d", p.File, p.Line))
	} else if p.File != "" {
		parts = append(parts, p.File)
	}
	if p.Field != "" {
		parts = append(parts, p.Field)
	}
	text := strings.Join(append(parts, p.Message), ": ")
	if p.Fix != "" {
		text += "; " + p.Fix
	}
	return text
}

// Problems is every mistake that was found, in the order of their lines.
type Problems []Problem

// Error gives one problem on each line.
func (p Problems) Error() string {
	lines := make([]string, len(p))
	for i, problem := range p {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// mistake is an error of a text parser that knows its own fix.
type mistake struct{ message, fix string }

func (m mistake) Error() string { return m.message + "; " + m.fix }

// quoted makes a user's text safe and short enough for a message.
func quoted(text string) string {
	const most = 60
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "..."
	}
	return strconv.Quote(text)
}

// printable leaves ordinary text alone, and escapes what would act on a terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
