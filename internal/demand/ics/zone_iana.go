package ics

import (
	"cmp"
	_ "embed"
	"strings"
	"sync"
	"time"
)

// names lists the zones in Go's lib/time/zoneinfo.zip.
//
//go:embed zone_iana.txt
var names string

// ZoneNames lists the zones.
func ZoneNames() []string { return strings.Fields(names) }

var byLowerCase = sync.OnceValue(func() map[string]string {
	index := map[string]string{}
	for _, name := range ZoneNames() {
		index[strings.ToLower(name)] = name
	}
	return index
})

// loaded spares each pool a read of the zone's file.
var loaded sync.Map

// LoadZone returns nil if there is no such zone. It refuses Local and localtime, which would make a schedule depend on the host.
func LoadZone(name string) *time.Location {
	lower := strings.ToLower(name)
	if name == "" || strings.Contains(lower, "local") || strings.Contains(name, ".") {
		return nil
	}
	// The host may have a zone that is newer than the list.
	name = cmp.Or(byLowerCase()[lower], name)
	zone, cached := loaded.Load(name)
	if !cached {
		read, err := time.LoadLocation(name)
		if err != nil {
			return nil
		}
		zone, _ = loaded.LoadOrStore(name, read)
	}
	return zone.(*time.Location)
}
