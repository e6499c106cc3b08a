package ics

import "time"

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
