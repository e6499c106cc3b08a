package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxCount is far beyond any cluster, and small enough that no sum of counts overflows a replica count.
const maxCount = 100_000

var decimalPattern = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

// scalar returns the text as it was typed, without the space around it. It is false if unset or reported.
func (v value) scalar() (string, bool) {
	switch {
	case !v.set() || v.reader.full():
	case v.is(listNode):
		v.problem("is a list, not a single value", "write one value, in quotes if it starts with [")
	case v.is(mapNode):
		v.problem("is a mapping, not a single value", `write one value, in quotes if it holds ": " or starts with {`)
	case strings.TrimSpace(v.node.text) == "":
		v.problem("has no value", "give it one, or remove it")
	default:
		return strings.TrimSpace(v.node.text), true
	}
	return "", false
}

func (v value) text() string {
	text, _ := v.scalar()
	return text
}

// textOrEmpty is for the fields in which Kubernetes gives "" a meaning.
func (v value) textOrEmpty() string {
	if v.is(scalarNode) || v.is(blankNode) {
		return v.node.text
	}
	return v.text()
}

// parsed reads a scalar with a parser. It is false if unset or reported.
func parsed[T any](v value, parse func(string) (T, error)) (T, bool) {
	var zero T
	text, ok := v.scalar()
	if !ok {
		return zero, false
	}
	result, err := parse(text)
	if v.failed(err) {
		return zero, false
	}
	return result, true
}

// words reads a list in which any item may itself be several, separated by commas.
func (v value) words(read func(value) string) []string {
	var words []string
	if v.is(listNode) {
		words = []string{}
	}
	seen := map[string]bool{"": true}
	for _, item := range v.items() {
		for part := range strings.SplitSeq(item.text(), ",") {
			if strings.TrimSpace(part) == "" {
				continue
			}
			item.node = &node{kind: scalarNode, line: item.node.line, text: part}
			if word := read(item); !seen[word] {
				words, seen[word] = append(words, word), true
			}
		}
	}
	return words
}

// oneOf ignores case, and returns the choice in its own spelling.
func (v value) oneOf(choices ...string) string {
	text, ok := v.scalar()
	if !ok {
		return ""
	}
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
		return choices[i]
	}
	v.problem(quoted(text)+" is not a known value", choose(text, choices))
	return ""
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, mistake{quoted(text) + " is neither true nor false", "write true or false"}
}

func (v value) flag() bool {
	on, _ := parsed(v, parseBool)
	return on
}

// switchedOff is true of a setting written as off or false.
func (v value) switchedOff() bool {
	if !v.is(scalarNode) {
		return false
	}
	on, err := parseBool(v.node.text)
	return err == nil && !on
}

// parseNumber reads decimals only, so that 010 is ten, and NaN is no number.
func parseNumber(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !decimalPattern.MatchString(text) {
		return 0, mistake{quoted(text) + " is not a number", "write digits, with a point for decimals and no unit or thousands separator"}
	}
	return number, nil
}

// number returns fallback unless the value is set and allowed; fix says what is allowed.
func (v value) number(fallback float64, allowed func(float64) bool, fix string) float64 {
	number, ok := parsed(v, parseNumber)
	if !ok {
		return fallback
	}
	if !allowed(number) {
		v.problem(quoted(v.text())+" is out of range", fix)
		return fallback
	}
	return number
}

// percent reads 20 and 20% alike.
func (v value) percent() value {
	if v.is(scalarNode) && len(v.node.text) > 1 {
		v.node = &node{kind: scalarNode, line: v.node.line, text: strings.TrimSuffix(v.node.text, "%")}
	}
	return v
}

// integer is nil if unset or reported.
func (v value) integer(least, most int) *int {
	number, ok := parsed(v, parseNumber)
	switch {
	case !ok:
	case number < float64(least) || number > float64(most):
		v.problem(quoted(v.text())+" is out of range", fmt.Sprintf("write a whole number from %d to %d", least, most))
	case number != math.Trunc(number):
		v.problem(quoted(v.text())+" is not a whole number", fmt.Sprintf("write %d or %d", int(math.Floor(number)), int(math.Ceil(number))))
	default:
		return new(int(number))
	}
	return nil
}

func (v value) count() *int { return v.integer(0, maxCount) }

func (v value) duration(fallback, least, most time.Duration) time.Duration {
	duration, ok := parsed(v, ParseDuration)
	if !ok {
		return fallback
	}
	if duration < least || duration > most {
		v.problem(quoted(v.text())+" is out of range", fmt.Sprintf("write a duration from %s to %s", shortDuration(least), shortDuration(most)))
		return fallback
	}
	return duration
}

// peek is a scalar's text, and reports nothing.
func (v value) peek() string {
	if !v.is(scalarNode) {
		return ""
	}
	return strings.TrimSpace(v.node.text)
}

// unlessEmpty reads "" as unset, as Kubernetes does.
func (v value) unlessEmpty() value {
	if v.is(scalarNode) && v.node.text == "" {
		v.node = nil
	}
	return v
}
