// Package boundary lists what a WarmPool's spec may hold. A field with no rule is refused.
// The config package enforces the rules, and the CRD's descriptions quote them.
package boundary

import (
	"fmt"
	"strings"
	"time"
)

// Limits keep one team from slowing the others. docs/warmpools.md lists them.
const (
	// MaxSpecBytes bounds a spec as JSON, and its overrides apart from it.
	MaxSpecBytes = 32 << 10
	// MaxPerNamespace counts the oldest WarmPools first.
	MaxPerNamespace = 100
	// MaxPatternSize counts the characters and operators of an expression, with its repeats written out. Matching takes time in proportion.
	MaxPatternSize = 200
	// MaxOpenings is how often a pool's windows may open in a day, together. A decision may have to look through a year of them.
	MaxOpenings = 500
	// CalendarOpenings is what a window on a calendar counts as: the most that one event may repeat in a day.
	CalendarOpenings = 48
	// MaxCalendarBytes bounds an iCalendar document.
	MaxCalendarBytes = 1 << 20
	// MaxForecastSamples is 28 days of minutes.
	MaxForecastSamples = 28 * 24 * 60
)

// A Class says who may set a field, and to what.
type Class int

// The classes. The zero value is that of a field with no rule.
const (
	Unclassified Class = iota
	// Open is any value that the parser takes.
	Open
	// Never is the platform's to set.
	Never
	// Images and Warmup need that word in the team's allow.
	Images
	Warmup
	// OwnNamespace can name only the WarmPool's namespace.
	OwnNamespace
	// URL needs a prefix in the team's allowURLs.
	URL
	// Query needs prometheus in the team's allow, unless it names a server of its own.
	Query
	// Backend is one of Backends.
	Backend
	// JSONPath is a GJSON path that builds no document, since that can double in size at each step.
	JSONPath
	// Pattern is a regular expression of at most MaxPatternSize.
	Pattern
	// EventPattern is a Pattern that shows the text of events, so it applies only to a calendar of the WarmPool's own.
	EventPattern
)

// Backends has the class of each backend. Any other is refused.
var Backends = map[string]Class{"deployment": Open, "capacityBuffer": Open, "perNode": Images}

// A Rule is about one field. It covers the field's parts too, unless some of them have rules: then each needs one.
type Rule struct {
	Class Class
	// Instead is what to do in place of setting a field that is Never allowed.
	Instead string
	// Most, if not zero, bounds the items of a list or a mapping.
	Most int
	// Least, if not zero, bounds a duration.
	Least time.Duration
}

// Child is the path of a key under a field. A path has no list indexes, and * stands for a key that the user chooses.
func Child(path, key string) string {
	if _, chosen := Rules[path+".*"]; chosen {
		key = "*"
	}
	// A key with a dot must not pass for a nested field.
	return strings.TrimPrefix(path+"."+strings.ReplaceAll(key, ".", " "), ".")
}

// HasParts reports whether the fields under a path have rules of their own.
func HasParts(path string) bool { return withParts[path] }

var withParts = func() map[string]bool {
	parents := map[string]bool{}
	for path := range Rules {
		parents[path[:max(0, strings.LastIndex(path, "."))]] = true
	}
	return parents
}()

var notes = map[Class]string{
	Images:       "Needs images in the team's allow.",
	Warmup:       "Needs warmup in the team's allow.",
	OwnNamespace: "It can only be the WarmPool's own namespace.",
	URL:          "Needs a matching prefix in the team's allowURLs. Redirects are not followed.",
	Query:        "Needs prometheus in the team's allow, or a prometheus.url beside it.",
	Backend:      "perNode needs images in the team's allow, and a WarmPool cannot use nodePool.",
	JSONPath:     "It cannot hold @, [ or {.",
	EventPattern: "Only for a calendar in the WarmPool's own spec.",
}

// String gives the rule in sentences, or nothing for a field that is open.
func (r Rule) String() string {
	switch {
	case r.Class == Never:
		return "A WarmPool cannot set it: " + r.Instead + "."
	case r.Most > 0:
		return strings.TrimSpace(fmt.Sprintf("%s At most %d.", notes[r.Class], r.Most))
	case r.Least > 0:
		return fmt.Sprintf("At least %gs.", r.Least.Seconds())
	}
	return notes[r.Class]
}
