package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	yamlErrorPattern = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchor    = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	unquotedSymbol   = regexp.MustCompile(`(\w+):\s+[*@%]`)
)

func (r *reader) syntaxProblem(err error, data []byte) {
	lines := strings.Split(string(data), "\n")
	line, message := 1, err.Error()
	if match := yamlErrorPattern.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1]) // the parser leaves out line 1
		line, message = min(max(line, 1), len(lines)), match[2]
	}
	firstLine := func(matches func(string) bool) int {
		for i, text := range lines {
			if matches(text) {
				return i + 1
			}
		}
		return line
	}
	field, fix := "", "check the indentation, quotes and brackets from this line on"
	anchor, symbol := unknownAnchor.FindStringSubmatch(message), unquotedSymbol.FindStringSubmatch(lines[line-1])
	switch {
	case strings.Contains(message, "UTF-8") || strings.Contains(message, "control characters"):
		line, fix = firstLine(notPlainText), "save the file as plain UTF-8 text"
	case anchor != nil:
		line = firstLine(func(text string) bool { return strings.Contains(text, "*"+anchor[1]) })
		message, fix = "an alias names no anchor", "define the anchor with & above this line, or quote a value that starts with *"
	case strings.HasPrefix(lines[line-1], "```"):
		fix = "remove the Markdown fences"
	case slices.ContainsFunc(lines[:line], hasNoBreakSpace):
		line = firstLine(hasNoBreakSpace)
		fix = "this line holds a no-break space, as text copied from a web page often does: retype its spaces"
	case symbol != nil:
		field, fix = symbol[1], "put quotes around a value that starts with *, @ or %"
	case strings.Contains(message, "tab") || strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t"):
		line = firstLine(func(text string) bool { return strings.HasPrefix(strings.TrimLeft(text, " "), "\t") })
		fix = "indent with spaces, not tabs"
	}
	r.add(line, field, "not valid YAML: "+printable(message), fix)
}

func hasNoBreakSpace(line string) bool {
	code, _, _ := strings.Cut(line, "#")
	return strings.ContainsRune(code, '\u00a0')
}

func notPlainText(line string) bool {
	return !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}
