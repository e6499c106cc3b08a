package config

import (
	"strings"
	"time"

	"github.com/forewarm/forewarm/internal/demand/ics"
)

// misleadingZones are real names, which would put most schedules that use them an hour out all summer.
var misleadingZones = map[string]string{
	"EST": "write America/New_York, or America/Panama to stay on standard time",
	"MST": "write America/Denver, or America/Phoenix to stay on standard time",
}

func (v value) timezone(fallback *time.Location) *time.Location {
	if zone, ok := parsed(v, parseTimezone); ok {
		return zone
	}
	return fallback
}

func parseTimezone(name string) (*time.Location, error) {
	if fix, misleads := misleadingZones[strings.ToUpper(name)]; misleads {
		return nil, mistake{strings.ToUpper(name) + " has no daylight saving time", fix}
	}
	if zone := ics.LoadZone(name); zone != nil {
		return zone, nil
	}
	fix := "write an IANA name such as Europe/Berlin or America/New_York, or UTC"
	// The nearest name to an abbreviation or an offset would be another zone altogether.
	if match := nearest(name, ics.ZoneNames()); match != "" && len(name) > 4 && !strings.ContainsAny(name, "+0123456789") {
		fix = "did you mean " + match + "?"
	}
	return nil, mistake{quoted(name) + " is not a time zone", fix}
}
