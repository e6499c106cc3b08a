package ics

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
)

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
