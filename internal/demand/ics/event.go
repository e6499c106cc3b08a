package ics

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// occurrence is one time that an event takes place.
type occurrence struct {
	start  wallTime
	length length
	// lastInstant, unless it is 0, drops an occurrence with no zone that starts later in the zone of whoever asks.
	lastInstant seconds
}

// event is a first occurrence, with all that adds occurrences to it or takes them away.
// Starts are readings of the first occurrence's clock.
type event struct {
	first occurrence
	// text is an index into Events.texts.
	text  int32
	rules []*rule
	// extra holds the RDATEs.
	extra []occurrence
	// excluded holds the EXDATEs, and replaced the starts that another component moves or calls off.
	excluded, replaced map[seconds]bool

	// from and until bound the starts. They cut a series where "this and all later occurrences" were changed.
	from, until seconds
	// changedTo, if set, is what became of the occurrence at from. Later ones move with it.
	changedTo *occurrence
}

// each calls found for at least the occurrences that overlap [from, until) on the wall clock, until it returns false.
func (e *event) each(from, until seconds, work *budget, found func(occurrence) bool) {
	shift, longest := seconds(0), e.first.length.total()
	if e.changedTo != nil {
		shift, longest = e.changedTo.start.wall-e.from, e.changedTo.length.total()
	}
	var seen map[seconds]bool
	if len(e.rules)+len(e.extra) > 0 {
		seen = map[seconds]bool{}
	}
	add := func(o occurrence) bool {
		at := o.start.wallIn(e.first.start.zone)
		if e.changedTo != nil {
			o.start, o.length = e.changedTo.start, e.changedTo.length
			o.start.wall = at + shift
			if o.lastInstant != 0 {
				o.lastInstant += shift
			}
		}
		overlaps := o.start.wall < until && o.start.wall+o.length.total() > from
		if overlaps && at >= e.from && at < e.until && !seen[at] && !e.excluded[at] && !e.replaced[at] && !e.excluded[wholeDay(at)] && !e.replaced[wholeDay(at)] {
			if seen != nil {
				seen[at] = true
			}
			return found(o)
		}
		return work.spend(1)
	}
	for _, o := range e.extra {
		if !add(o) {
			return
		}
	}
	if !add(e.first) || !work.spend(len(e.rules)) {
		return
	}
	for _, rule := range e.rules {
		o := e.first
		o.lastInstant = rule.lastInstant
		for o.start.wall = range rule.starts(max(e.from, from-shift-longest), min(e.until, until-shift), work) {
			if !add(o) {
				return
			}
		}
	}
}

// wholeDay is the key that excludes every start on a date. It lies beyond all real starts.
func wholeDay(at seconds) seconds { return never + midnight(at) }

// startsAt reports whether the rules or dates give this start, whatever excludes it.
func (e *event) startsAt(at seconds, work *budget) bool {
	if !work.spend(len(e.extra) + len(e.rules)) {
		return false
	}
	for _, o := range e.extra {
		if o.start.wallIn(e.first.start.zone) == at {
			return true
		}
	}
	for _, rule := range e.rules {
		for range rule.starts(at, at+1, work) {
			return true
		}
	}
	return at == e.first.start.wall
}

// movedInto writes an occurrence on the clock of zone, so that those which move with it follow that zone's clock changes.
func (o occurrence) movedInto(zone *time.Location) *occurrence {
	if o.start.zone == time.UTC && zone != nil {
		o.start = wallTime{wall: o.start.wallIn(zone), zone: zone}
	}
	return &o
}

// event reads a component with its rules and dates.
func (r *reader) event(c *component) (*event, error) {
	if c.has("EXRULE") {
		return nil, errors.New("EXRULE is not supported")
	}
	e, err := r.single(c)
	if err != nil {
		return nil, err
	}
	for p := range c.all("RRULE") {
		if r.budget.spent() {
			return nil, errTooManySteps
		}
		rule, err := r.rule(p.value, e.first.start)
		if err != nil {
			return nil, fmt.Errorf("RRULE: %w", err)
		}
		e.rules = append(e.rules, rule)
	}
	if err := r.readExtras(e, c); err != nil {
		return nil, err
	}
	return e, r.readExclusions(e, c)
}

// single reads only a component's first occurrence.
func (r *reader) single(c *component) (*event, error) {
	if c.fault != nil {
		return nil, c.fault
	}
	if !c.has("DTSTART") {
		return nil, errors.New("it has no DTSTART")
	}
	start, err := r.time(c.first("DTSTART"))
	e := &event{first: occurrence{start: start}, from: -never, until: never}
	switch {
	case err != nil:
	case c.has("DTEND"):
		e.first.length, err = lengthUntil(start, c.first("DTEND").value, r.times(c.first("DTEND")))
	case c.has("DURATION"):
		e.first.length, err = parseDuration(c.first("DURATION").value)
	case start.isDate:
		e.first.length.wall = day
	}
	return e, err
}

func lengthUntil(start wallTime, text string, read func(string) (wallTime, error)) (length, error) {
	end, err := read(text)
	if err != nil {
		return length{}, err
	}
	l := length{wall: end.wall - start.wall}
	if start.zone != nil && end.zone != nil {
		// A start in a skipped hour can land after its end, and then the written length stands.
		if elapsed := end.instant() - start.instant(); elapsed > 0 || start.zone != end.zone {
			l = length{elapsed: elapsed}
		}
	}
	if l.total() < 0 {
		return l, errors.New("it ends before it starts")
	}
	// Many holiday feeds end a whole day on the day itself.
	if start.isDate && l.wall == 0 {
		l.wall = day
	}
	return l, nil
}

func (r *reader) readExtras(e *event, c *component) error {
	for p := range c.all("RDATE") {
		read := r.times(p)
		for text := range p.items() {
			startText, endText, isPeriod := strings.Cut(text, "/")
			start, err := read(startText)
			o := occurrence{start: start}
			switch {
			case err != nil:
			case isPeriod && strings.Contains(endText, "P"):
				o.length, err = parseDuration(endText)
			case isPeriod:
				o.length, err = lengthUntil(start, endText, read)
			default:
				o = e.first
				o.start.wall = r.onClockOf(e.first.start, start)
			}
			if err != nil {
				return err
			}
			e.extra = append(e.extra, o)
		}
	}
	return nil
}

func (r *reader) readExclusions(e *event, c *component) error {
	for p := range c.all("EXDATE") {
		read := r.times(p)
		for text := range p.items() {
			t, err := read(text)
			if err != nil {
				return err
			}
			if e.excluded == nil {
				e.excluded = map[seconds]bool{}
			}
			e.excluded[r.exclusion(e.first.start, t)] = true
		}
	}
	return nil
}

// exclusion is the key under which t takes an occurrence out of a series that begins at first.
func (r *reader) exclusion(first, t wallTime) seconds {
	if t.isDate || first.isDate {
		return wholeDay(r.onClockOf(first, t))
	}
	return r.onClockOf(first, t)
}
