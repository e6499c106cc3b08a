package ics

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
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

// maxClockChanges is several times what any real zone has until lastYear.
const maxClockChanges = 2000

type clockChange struct{ at, before, after seconds }

// definedZone builds a zone from a VTIMEZONE.
func (r *reader) definedZone(name string, definition *component) (*time.Location, error) {
	var changes []clockChange
	for _, part := range definition.parts {
		more, err := r.clockChanges(part)
		if err != nil {
			return nil, err
		}
		if changes = append(changes, more...); len(changes) > maxClockChanges {
			return nil, errors.New("it changes the clocks too often")
		}
	}
	if len(changes) == 0 {
		return nil, errors.New("it has no STANDARD or DAYLIGHT")
	}
	slices.SortStableFunc(changes, func(a, b clockChange) int { return cmp.Compare(a.at, b.at) })
	return loadZone(name, changes)
}

// clockChanges reads a STANDARD or DAYLIGHT. It stops once there are too many.
func (r *reader) clockChanges(part *component) ([]clockChange, error) {
	if !r.budget.spend(len(part.properties)) {
		return nil, errTooManySteps
	}
	after, afterErr := parseOffset(part.first("TZOFFSETTO").value)
	before, beforeErr := parseOffset(cmp.Or(part.first("TZOFFSETFROM"), part.first("TZOFFSETTO")).value)
	start, startErr := parseTime(cmp.Or(part.first("DTSTART").value, "16010101"))
	if err := cmp.Or(part.fault, afterErr, beforeErr, startErr); err != nil {
		return nil, err
	}
	start.zone, start.isDate = time.FixedZone("", int(before)), false
	var changes []clockChange
	add := func(wall seconds) bool {
		changes = append(changes, clockChange{wall - before, before, after})
		return len(changes) <= maxClockChanges
	}
	add(start.wall)
	for p := range part.all("RDATE") {
		for text := range p.items() {
			t, err := parseTime(text)
			if err != nil || !add(t.wallIn(start.zone)) {
				return changes, err
			}
		}
	}
	for p := range part.all("RRULE") {
		rule, err := r.rule(p.value, start)
		if err != nil {
			return nil, err
		}
		// Outlook's rules begin in 1601, but no schedule looks back that far.
		for at := range rule.starts(newYear(1970), newYear(lastYear), &r.budget) {
			if !add(at) {
				return changes, nil
			}
		}
	}
	return changes, nil
}

var offsetPattern = regexp.MustCompile(`^([+-]?)([01]\d|2[0-3]):?([0-5]\d):?([0-5]\d)?$`)

func parseOffset(text string) (seconds, error) {
	match := offsetPattern.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%.20q is not an offset from UTC", text)
	}
	var offset seconds
	for _, digits := range match[2:] {
		number, _ := strconv.ParseInt(match[1]+digits, 10, 64) // the pattern admits digits, or nothing
		offset = offset*60 + number
	}
	return offset, nil
}

// loadZone writes the changes as TZif (RFC 8536), the only form in which the standard library takes a zone's rules.
func loadZone(name string, changes []clockChange) (*time.Location, error) {
	type localTime struct {
		Offset            int32
		IsDST, NameOffset uint8
	}
	// The first applies before any change.
	kinds := []localTime{{Offset: int32(changes[0].before)}}
	var times []seconds
	var kindAfter []uint8
	for _, change := range changes {
		kind := localTime{Offset: int32(change.after)}
		if !slices.Contains(kinds[1:], kind) {
			kinds = append(kinds, kind)
		}
		if len(kinds) > 256 {
			return nil, errors.New("it has too many offsets")
		}
		times, kindAfter = append(times, change.at), append(kindAfter, uint8(1+slices.Index(kinds[1:], kind)))
	}
	type header struct {
		Magic  [20]byte
		Counts [6]uint32
	}
	magic := [20]byte{'T', 'Z', 'i', 'f', '2'}
	var data bytes.Buffer
	err := errors.Join(
		binary.Write(&data, binary.BigEndian, []header{{Magic: magic}, {magic, [6]uint32{3: uint32(len(times)), uint32(len(kinds)), 1}}}),
		binary.Write(&data, binary.BigEndian, times), binary.Write(&data, binary.BigEndian, kindAfter),
		binary.Write(&data, binary.BigEndian, kinds), data.WriteByte(0),
	)
	if err != nil {
		return nil, err
	}
	return time.LoadLocationFromTZData(name, data.Bytes())
}
