package config

import (
	"fmt"
	"regexp"

	"github.com/forewarm/forewarm/internal/demand/ics"
	"github.com/forewarm/forewarm/scheduler"
)

// These bound the time that searching a calendar's text can take.
const (
	maxCountPatternSize = 100
	maxCountPatterns    = 10
)

// readEventCounts reads how a window takes its count from a calendar's events.
func (p *poolReader) readEventCounts(o *object, window *scheduler.Window) {
	pattern, overlap := o.get("nodeCountPattern"), o.get("overlap")
	if _, onCalendar := window.When.(scheduler.OnCalendar); !onCalendar {
		pattern.refused("applies only to a window with a calendar", "add the calendar, or remove it")
		overlap.refused("applies only to a window with a calendar", "add the calendar, or remove it")
		return
	}
	window.SumOverlaps, window.NodeCountPattern = overlap.oneOf("max", "sum") == "sum", pattern.pattern(parseCountPattern)
	if window.NodeCountPattern != nil || window.SumOverlaps {
		if refill := o.at("refill"); refill.set() && !refill.flag() {
			refill.problem("does not go with nodeCountPattern or overlap: sum", "remove it, or give the floor a window of its own")
		}
	}
	if window.NodeCountPattern == nil {
		return
	}
	if calendar, known := p.file.Calendars[o.at("calendar").peek()]; known && calendar.Path == "" && calendar.Endpoint.URL == "" {
		pattern.problem("needs a calendar with an ics, since only events have text", "add an ics to the calendar, or write nodeCount")
	}
	distinct := map[string]bool{window.NodeCountPattern.String(): true}
	for _, other := range p.pool.Policy.Windows {
		if other.NodeCountPattern != nil {
			distinct[other.NodeCountPattern.String()] = true
		}
	}
	if len(distinct) > maxCountPatterns {
		pattern.problem("is one pattern too many", fmt.Sprintf("use at most %d different ones in a pool", maxCountPatterns))
	}
}

func parseCountPattern(text string) (*regexp.Regexp, error) {
	pattern, err := parsePattern(text)
	switch {
	case err != nil:
		return nil, err
	case pattern.NumSubexp() != 1:
		return nil, mistake{
			fmt.Sprintf("%s has %d capture groups, and needs one", quoted(text), pattern.NumSubexp()),
			`put ( ) around the number alone, as in 'nodes: (\d+)', and write any other group as (?: )`,
		}
	case ics.PatternSize(pattern) > maxCountPatternSize:
		return nil, mistake{quoted(text) + " is too long a pattern", "shorten it to about 90 characters, with each {n} written out"}
	}
	return pattern, nil
}
