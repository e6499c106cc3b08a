package ics

import (
	"errors"
	"regexp"
	"regexp/syntax"
)

// docs/calendars.md states these limits.
const (
	// MaxBytes is the largest document that callers should read.
	MaxBytes = 10 << 20

	maxPerDay  = 48
	maxPerYear = 100_000
	// maxZones is how many different names of time zones a document may use.
	maxZones = 1000
	// maxSteps is the days and times that may be tried while reading the events, and again for each year.
	maxSteps = 20_000_000
	// maxSearch is the bytes that a filter may search, times the size of its patterns.
	maxSearch = 1_000_000_000
	// maxPatterns is how many count patterns keep their results.
	maxPatterns = 128
	// maxCount keeps a sum of counts far from overflowing.
	maxCount = 1_000_000
	// lastYear is how far the rules of a time zone, and a rule's COUNT, are followed.
	lastYear = 2200
)

var (
	errTooManySteps  = errors.New("its repeating events take too long to work out; narrow it with match")
	errTooMuchSearch = errors.New("its text takes too long to search; shorten match, matchDescription and exclude")
)

// budget is the work that is left. Once it is spent, every loop that draws on it ends.
type budget int64

func (b *budget) spend(steps int) bool {
	*b -= budget(steps)
	return !b.spent()
}

func (b *budget) spent() bool { return *b < 0 }

// PatternSize counts a pattern's instructions. A search takes at most that many steps for each byte.
func PatternSize(pattern *regexp.Regexp) int {
	parsed, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has been compiled before
	program, _ := syntax.Compile(parsed.Simplify())
	return len(program.Inst)
}
