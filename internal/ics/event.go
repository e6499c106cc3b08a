package ics

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	ical "github.com/arran4/golang-ical"

	"github.com/forewarm/forewarm/scheduler"
)

var durationPattern = regexp.MustCompile(`^\+?P(?:(\d{1,3})W)?(?:(\d{1,4})D)?(?:T(?:(\d{1,5})H)?(?:(\d{1,7})M)?(?:(\d{1,8})S)?)?$`)

// wallTime is a wall-clock reading, carried in UTC. With no zone, it is read in the zone of whoever asks.
type wallTime struct {
	wall   time.Time
	zone   *time.Location
	isDate bool
}

func (t wallTime) instant() time.Time { return scheduler.WallInterval(t.wall, t.wall, t.zone).Start }

// wallIn gives the reading that a clock in zone shows at t.
func (t wallTime) wallIn(zone *time.Location) time.Time {
	if t.zone == nil || zone == nil || t.zone == zone {
		return t.wall
	}
	_, offset := t.instant().In(zone).Zone()
	return t.instant().Add(time.Duration(offset) * time.Second)
}

// event is one event, with all that adds occurrences to it or takes them away.
type event struct {
	first occurrence
	rules []rule
	extra []occurrence
	// The excluded starts and days are Unix seconds on the event's own wall clock.
	excludedStarts, excludedDays map[int64]bool
}

func (e *event) occurrences(wall scheduler.Interval) []occurrence {
	var found []occurrence
	seen := map[int64]bool{}
	add := func(o occurrence) {
		start := o.start.wallIn(e.first.start.zone)
		if o.touches(wall) && !seen[start.Unix()] && !e.excludedStarts[start.Unix()] && !e.excludedDays[start.Truncate(day).Unix()] {
			found, seen[start.Unix()] = append(found, o), true
		}
	}
	for _, o := range e.extra {
		add(o)
	}
	add(e.first)
	for _, rule := range e.rules {
		for start := range rule.starts(wall.End) {
			o := e.first
			o.start.wall = start
			add(o)
		}
	}
	return found
}

func (e *event) exclude(t wallTime) {
	if e.excludedStarts == nil {
		e.excludedStarts, e.excludedDays = map[int64]bool{}, map[int64]bool{}
	}
	if t.isDate || e.first.start.isDate {
		e.excludedDays[t.wall.Truncate(day).Unix()] = true
	} else {
		e.excludedStarts[t.wallIn(e.first.start.zone).Unix()] = true
	}
}

// reader reads the events of one document.
type reader struct {
	// moved holds, by UID, the components that replace one occurrence of a series.
	moved map[string][]*component
	zones map[string]*time.Location
}

func (r *reader) event(c *component) (*event, error) {
	switch id := c.first("RECURRENCE-ID"); {
	case c.fault != nil:
		return nil, c.fault
	case c.first("DTSTART") == nil:
		return nil, errors.New("it has no DTSTART")
	case c.first("EXRULE") != nil:
		return nil, errors.New("EXRULE is not supported")
	case id != nil && parameter(id, "RANGE") != "":
		return nil, errors.New("a change to this and all later occurrences is not supported")
	}
	first, err := r.firstOccurrence(c)
	if err != nil {
		return nil, err
	}
	event := &event{first: first}
	if c.first("RECURRENCE-ID") != nil {
		return event, nil
	}
	for _, property := range c.properties["RRULE"] {
		rule, err := parseRule(property.Value, first.start)
		if err != nil {
			return nil, fmt.Errorf("RRULE: %w", err)
		}
		event.rules = append(event.rules, rule)
	}
	if err := r.readExtras(event, c); err != nil {
		return nil, err
	}
	return event, r.readExclusions(event, c)
}

func (r *reader) firstOccurrence(c *component) (occurrence, error) {
	start, err := r.time(c.first("DTSTART"), c.text("DTSTART"))
	switch {
	case err != nil:
		return occurrence{}, err
	case c.first("DTEND") != nil:
		return r.lastingUntil(start, c.first("DTEND"), c.text("DTEND"))
	case c.first("DURATION") != nil:
		return lasting(start, c.text("DURATION"))
	case start.isDate:
		return occurrence{start: start, wallLength: day}, nil
	}
	return occurrence{start: start}, nil
}

func (r *reader) lastingUntil(start wallTime, property *ical.BaseProperty, text string) (occurrence, error) {
	end, err := r.time(property, text)
	if err != nil {
		return occurrence{}, err
	}
	o := occurrence{start: start, wallLength: end.wall.Sub(start.wall)}
	if start.zone != nil && end.zone != nil {
		// A start in a skipped hour can land after its end, and then the written length stands.
		if elapsed := end.instant().Sub(start.instant()); elapsed > 0 || start.zone != end.zone {
			o.wallLength, o.elapsed = 0, elapsed
		}
	}
	if o.wallLength < 0 || o.elapsed < 0 {
		return o, errors.New("it ends before it starts")
	}
	// Many holiday feeds end a whole day on the day itself.
	if start.isDate && o.wallLength == 0 {
		o.wallLength = day
	}
	return o, nil
}

// lasting counts days on the wall clock and hours as elapsed, as RFC 5545 does.
func lasting(start wallTime, text string) (occurrence, error) {
	match := durationPattern.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return occurrence{}, fmt.Errorf("%.40q is not a duration", text)
	}
	part := func(i int, unit time.Duration) time.Duration {
		number, _ := strconv.Atoi(match[i]) // the pattern admits digits, or nothing
		return time.Duration(number) * unit
	}
	return occurrence{start, part(1, 7*day) + part(2, day), part(3, time.Hour) + part(4, time.Minute) + part(5, time.Second)}, nil
}

func (r *reader) readExtras(event *event, c *component) error {
	for _, property := range c.properties["RDATE"] {
		for text := range strings.SplitSeq(property.Value, ",") {
			startText, endText, isPeriod := strings.Cut(text, "/")
			start, err := r.time(property, startText)
			if err != nil {
				return err
			}
			o := event.first
			switch {
			case isPeriod && strings.Contains(endText, "P"):
				o, err = lasting(start, endText)
			case isPeriod:
				o, err = r.lastingUntil(start, property, endText)
			case start.isDate || o.start.isDate:
				o.start.wall = start.wall.Truncate(day).Add(o.start.wall.Sub(o.start.wall.Truncate(day)))
			default:
				o.start.wall = start.wallIn(o.start.zone)
			}
			if err != nil {
				return err
			}
			event.extra = append(event.extra, o)
		}
	}
	return nil
}

func (r *reader) readExclusions(event *event, c *component) error {
	exclusions := c.properties["EXDATE"]
	for _, moved := range r.moved[c.text("UID")] {
		if id := moved.first("RECURRENCE-ID"); parameter(id, "RANGE") == "" {
			exclusions = append(exclusions, id)
		}
	}
	for _, property := range exclusions {
		for text := range strings.SplitSeq(property.Value, ",") {
			excluded, err := r.time(property, text)
			if err != nil {
				return err
			}
			event.exclude(excluded)
		}
	}
	return nil
}
