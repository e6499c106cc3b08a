package ics

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	ical "github.com/arran4/golang-ical"
)

const longestZoneName = 256

type zoneResult struct {
	zone *time.Location
	err  error
}

func (r *reader) zone(name string) (*time.Location, error) {
	if len(name) > longestZoneName {
		return nil, fmt.Errorf("%.60q is too long for a time zone", name)
	}
	result, known := r.zones[name]
	if !known {
		if len(r.zones) >= maxZones {
			return nil, fmt.Errorf("the document names more than %d time zones", maxZones)
		}
		result.zone, result.err = r.findZone(name)
		r.zones[name] = result
	}
	return result.zone, result.err
}

// findZone prefers the IANA database for a name such as Europe/Berlin, because a document's copy of the rules is
// often cut short or out of date. Any other name may mean several zones, so there the document's definition wins.
func (r *reader) findZone(name string) (*time.Location, error) {
	iana := ianaZone(name)
	if iana != nil && strings.Contains(iana.String(), "/") {
		return iana, nil
	}
	err := fmt.Errorf("%.60q is not an IANA or Windows time zone, and no VTIMEZONE defines it", name)
	if definition := r.timezones[strings.ToLower(name)]; definition != nil {
		zone, fault := r.definedZone(name, definition)
		if fault == nil {
			return zone, nil
		}
		err = fmt.Errorf("the VTIMEZONE on line %d: %w", definition.line, fault)
	}
	if zone := cmp.Or(iana, windowsZone(name), displayedZone(name)); zone != nil {
		return zone, nil
	}
	return nil, err
}

// ianaZone also finds a name behind a prefix, such as /mozilla.org/20050126_1/ or tzone://Microsoft/.
func ianaZone(name string) *time.Location {
	parts := strings.Split(strings.ReplaceAll(name, " ", "_"), "/")
	for i := max(0, len(parts)-3); i < len(parts); i++ {
		if zone := LoadZone(strings.Join(parts[i:], "/")); zone != nil {
			return zone
		}
	}
	return nil
}

var windowsNames = sync.OnceValue(func() map[string]string {
	names := map[string]string{}
	for _, iana := range ZoneNames() {
		if windows, ok := ical.IANAToWindowsTimezone(time.FixedZone(iana, 0)); ok {
			names[strings.ToLower(windows)] = windows
		}
	}
	return names
})

var microsoftPrefix = regexp.MustCompile(`(?i)^tzone://microsoft/`)

// windowsZone reads a name such as W. Europe Standard Time.
func windowsZone(name string) *time.Location {
	name = microsoftPrefix.ReplaceAllString(name, "")
	return ical.WindowsTimezoneToIANA(cmp.Or(windowsNames()[strings.ToLower(name)], name))
}

// places gives the IANA zone of each city in the database, and of the places in Outlook's names that are not there.
var places = sync.OnceValue(func() map[string]string {
	index := map[string]string{}
	for _, name := range ZoneNames() {
		if city := strings.ToLower(strings.ReplaceAll(path.Base(name), "_", " ")); strings.Contains(name, "/") && index[city] == "" {
			index[city] = name
		}
	}
	for place, name := range map[string]string{
		"eastern time": "America/New_York", "central time": "America/Chicago", "mountain time": "America/Denver", "pacific time": "America/Los_Angeles",
		"atlantic time": "America/Halifax", "central america": "America/Guatemala", "indiana": "America/Indiana/Indianapolis",
		"baja california": "America/Tijuana", "chetumal": "America/Cancun", "brasilia": "America/Sao_Paulo", "salvador": "America/Bahia",
		"greenland": "America/Nuuk", "turks and caicos": "America/Grand_Turk", "easter island": "Pacific/Easter",
		"cabo verde is.": "Atlantic/Cape_Verde", "cape verde is.": "Atlantic/Cape_Verde", "west central africa": "Africa/Lagos",
		"pretoria": "Africa/Johannesburg", "port louis": "Indian/Mauritius", "bern": "Europe/Zurich", "brüssel": "Europe/Brussels",
		"abu dhabi": "Asia/Dubai", "astana": "Asia/Almaty", "ekaterinburg": "Asia/Yekaterinburg", "new delhi": "Asia/Kolkata", "mumbai": "Asia/Kolkata",
		"sri jayawardenepura": "Asia/Colombo", "beijing": "Asia/Shanghai", "osaka": "Asia/Tokyo", "wellington": "Pacific/Auckland",
		"nuku'alofa": "Pacific/Tongatapu", "solomon is.": "Pacific/Guadalcanal", "samoa": "Pacific/Apia", "coordinated universal time": "UTC",
	} {
		index[place] = name
	}
	return index
})

var (
	displayName    = regexp.MustCompile(`^(\(?(?:utc|gmt) ?(?:([+-])(\d\d?)[:.]?(\d\d)?)?\)?)?(.*)$`)
	placeSeparator = regexp.MustCompile(`[,;:/()]| - `)
)

// displayedZone reads a name as Outlook shows it, such as "(UTC+01:00) Amsterdam, Berlin, Bern". An offset
// followed by unknown places is refused, since it does not say whether the clocks change.
func displayedZone(name string) *time.Location {
	match := displayName.FindStringSubmatch(strings.ToLower(name))
	if match == nil {
		return nil
	}
	hasOffset, rest := match[1] != "", strings.TrimSpace(match[5])
	offset, err := parseOffset(fmt.Sprintf("%s%02s%02s", match[2], match[3], match[4]))
	if err != nil {
		return nil
	}
	if hasOffset && (rest == "" || strings.HasPrefix(rest, "coordinated universal time")) {
		return time.FixedZone(name, int(offset))
	}
	var first *time.Location
	for _, place := range placeSeparator.Split(rest, -1) {
		zone := ianaZone(places()[strings.TrimSpace(place)])
		if zone != nil && (!hasOffset || standardOffset(zone) == offset) {
			return zone
		}
		first = cmp.Or(first, zone)
	}
	// The place has changed its offset since the name was written.
	return first
}

// standardOffset looks at a year beyond every change that the database knows of.
func standardOffset(zone *time.Location) seconds {
	_, january := asTime(newYear(lastYear)).In(zone).Zone()
	_, july := asTime(newYear(lastYear) + 182*day).In(zone).Zone()
	return seconds(min(january, july))
}
