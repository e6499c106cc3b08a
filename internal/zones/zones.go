// Package zones knows the names of the IANA time zones, which the standard library cannot list.
package zones

import (
	_ "embed"
	"strings"
	"sync"
)

// names lists the zones in Go's lib/time/zoneinfo.zip.
//
//go:embed names.txt
var names string

// Names lists the zones.
func Names() []string { return strings.Fields(names) }

var byLowerCase = sync.OnceValue(func() map[string]string {
	index := map[string]string{}
	for _, name := range Names() {
		index[strings.ToLower(name)] = name
	}
	return index
})

// Spell gives a zone's name in its proper letter case. It returns an unknown name as it is.
func Spell(name string) string {
	if known, ok := byLowerCase()[strings.ToLower(name)]; ok {
		return known
	}
	return name
}
