package config

import (
	"strings"
	"sync"
	"time"

	"github.com/forewarm/forewarm/internal/zones"
)

// misleadingZones are real names, which would put most schedules that use them an hour out all summer.
var misleadingZones = map[string]string{
	"EST": "write America/New_York, or America/Panama to stay on standard time",
	"MST": "write America/Denver, or America/Phoenix to stay on standard time",
}

// timezones spares each pool a read of the zone's file.
var timezones sync.Map

func (v value) timezone(fallback *time.Location) *time.Location {
	if zone, ok := parsed(v, parseTimezone); ok {
		return zone
	}
	return fallback
}

func parseTimezone(name string) (*time.Location, error) {
	if zone, cached := timezones.Load(name); cached {
		return zone.(*time.Location), nil
	}
	name = zones.Spell(name)
	if fix, misleads := misleadingZones[name]; misleads {
		return nil, mistake{name + " has no daylight saving time", fix}
	}
	zone, err := time.LoadLocation(name)
	// Local and localtime would make the schedule depend on the host.
	if err == nil && !strings.Contains(strings.ToLower(name), "local") && !strings.Contains(name, ".") {
		cached, _ := timezones.LoadOrStore(name, zone)
		return cached.(*time.Location), nil
	}
	fix := "write an IANA name such as Europe/Berlin or America/New_York, or UTC"
	// The nearest name to an abbreviation or an offset would be another zone altogether.
	if match := nearest(name, zones.Names()); match != "" && len(name) > 4 && !strings.ContainsAny(name, "+0123456789") {
		fix = "did you mean " + match + "?"
	}
	return nil, mistake{quoted(name) + " is not a time zone", fix}
}
