package ics

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/forewarm/forewarm/scheduler"
)

// seconds is a length, or a time counted from 1970. A time.Duration would overflow on events that began in 1601.
type seconds = int64

const (
	minute seconds = 60
	hour           = 60 * minute
	day            = 24 * hour
	// never is later than any time, and leaves room for arithmetic.
	never seconds = 1 << 50
)

func asTime(s seconds) time.Time { return time.Unix(s, 0).UTC() }

func newYear(year int) seconds { return time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC).Unix() }

// floorDiv rounds down, also before 1970.
func floorDiv(a, b int64) int64 { return (a - (a%b+b)%b) / b }

func midnight(s seconds) seconds { return floorDiv(s, day) * day }

// wallTime is a reading of a clock. With no zone, it is read in the zone of whoever asks.
type wallTime struct {
	wall   seconds
	zone   *time.Location
	isDate bool
}

func (t wallTime) instant() seconds {
	return scheduler.WallInterval(asTime(t.wall), asTime(t.wall), t.zone).Start.Unix()
}

// wallIn gives the reading that a clock in zone shows at t.
func (t wallTime) wallIn(zone *time.Location) seconds {
	if t.zone == nil || zone == nil || t.zone == zone {
		return t.wall
	}
	_, offset := asTime(t.instant()).In(zone).Zone()
	return t.instant() + seconds(offset)
}

var punctuation = strings.NewReplacer("-", "", ":", "", " ", "")

func parseTime(text string) (t wallTime, err error) {
	digits, isUTC := strings.CutSuffix(punctuation.Replace(strings.ToUpper(text)), "Z")
	layout := "20060102T150405"
	if t.isDate = !strings.Contains(digits, "T"); t.isDate {
		layout = "20060102"
	} else if isUTC {
		t.zone = time.UTC
	}
	parsed, err := time.Parse(layout, digits)
	if err != nil {
		return t, fmt.Errorf("%.40q is not a date or a time", text)
	}
	t.wall = parsed.Unix()
	return t, nil
}

// times returns the function that reads the values of one property.
func (r *reader) times(p property) func(string) (wallTime, error) {
	zoneName := p.parameter("TZID")
	return func(text string) (wallTime, error) {
		t, err := parseTime(text)
		if err == nil && zoneName != "" && !t.isDate && t.zone == nil {
			t.zone, err = r.zone(zoneName)
		}
		if err != nil {
			return t, fmt.Errorf("%s: %w", p.name, err)
		}
		return t, nil
	}
}

func (r *reader) time(p property) (wallTime, error) { return r.times(p)(p.value) }

// onClockOf gives the start that t names in a series that begins at first.
func (r *reader) onClockOf(first, t wallTime) seconds {
	switch {
	case first.isDate:
		if date, ok := r.localMidnight(t); ok {
			return date
		}
		return midnight(t.wall)
	case t.isDate:
		return t.wall + first.wall - midnight(first.wall)
	case first.zone == nil && t.zone == time.UTC:
		return t.wallIn(r.home)
	}
	return t.wallIn(first.zone)
}

// localMidnight finds the date that a time in UTC stands for: Exchange writes a date as its owner's midnight.
// From 10:00 to 12:59 UTC it is midnight on both sides of the date line, so only the document's own zone can tell.
func (r *reader) localMidnight(t wallTime) (date seconds, ok bool) {
	if t.zone != time.UTC {
		return 0, false
	}
	if wall := t.wallIn(r.home); wall%day == 0 {
		return wall, true
	}
	clock := t.wall - midnight(t.wall)
	return midnight(t.wall + 12*hour), clock%(15*minute) == 0 && (clock < 10*hour || clock >= 13*hour)
}

var durationPattern = regexp.MustCompile(`^\+?P(?:(\d{1,6})W)?(?:(\d{1,7})D)?(?:T(?:(\d{1,8})H)?(?:(\d{1,10})M)?(?:(\d{1,11})S)?)?$`)

// length is a time on the wall clock, and then an elapsed time.
type length struct{ wall, elapsed seconds }

func (l length) total() seconds { return l.wall + l.elapsed }

// parseDuration counts days on the wall clock and hours as elapsed, as RFC 5545 does.
func parseDuration(text string) (length, error) {
	match := durationPattern.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return length{}, fmt.Errorf("%.40q is not a duration", text)
	}
	part := func(i int, unit seconds) seconds {
		number, _ := strconv.ParseInt(match[i], 10, 64) // the pattern admits digits, or nothing
		return number * unit
	}
	return length{part(1, 7*day) + part(2, day), part(3, hour) + part(4, minute) + part(5, 1)}, nil
}
