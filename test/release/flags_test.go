package release

import (
	"regexp"
	"strings"
	"testing"
)

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*)  +[A-Z]`)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)(?: (\S+))?  .*?(?:\(default ([^:].*)\))?$`)
)

func TestEveryCommandAndFlagIsKept(t *testing.T) {
	forewarm(t, "--version")
	var facts []string
	for _, command := range commandLine.FindAllStringSubmatch(string(forewarm(t, "--help")), -1) {
		for _, match := range flagLine.FindAllStringSubmatch(string(forewarm(t, command[1], "--help")), -1) {
			flag, short, value, fallback := command[1]+" "+match[2], match[1], match[3], match[4]
			switch {
			case value == "":
				facts = append(facts, flag+" is a switch")
			case strings.Contains(value, "|"):
				for word := range strings.SplitSeq(value, "|") {
					facts = append(facts, flag+" takes "+word)
				}
			default:
				facts = append(facts, flag+" takes a value")
			}
			if short != "" {
				facts = append(facts, flag+" is also "+short)
			}
			if fallback != "" && match[2] != "--image" { // that default has the version in it
				facts = append(facts, flag+" defaults to "+fallback)
			}
		}
	}
	assertKept(t, "flags.txt", facts)
}
