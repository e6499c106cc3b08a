package ics

import (
	"errors"
	"fmt"
	"strings"
)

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
