package ics

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/forewarm/forewarm/scheduler"
)

// Events is the chosen events of one document, as a scheduler.EventCalendar. It is safe for concurrent use.
type Events struct {
	// Skipped names the events that were left out, and is nil if none was.
	Skipped error

	events    []*event
	texts     []eventText
	unmatched string
	// years holds a func() (index, error) for each year. Rules have no end, so they are written out a year at a time.
	years sync.Map
	// counts holds a func() []int32 for each pattern, which gives the count in each text.
	counts *lru.Cache
}

// noCount stands for a text in which a pattern finds no count.
const noCount = -1

// Len is the number of events.
func (e *Events) Len() int { return len(e.events) }

// Unmatched says which pattern of the filter is probably a mistake, and is "" if none is.
func (e *Events) Unmatched() string { return e.unmatched }

// Prepare writes out the years of span, so that no later call waits for them. It fails if one is past a limit.
func (e *Events) Prepare(span scheduler.Interval) error {
	for year := span.Start.Year(); year <= span.End.Year(); year++ {
		if _, err := e.in(year); err != nil {
			return err
		}
	}
	return nil
}

func (e *Events) in(year int) (index, error) {
	known, ok := e.years.Load(year)
	if !ok {
		known, _ = e.years.LoadOrStore(year, sync.OnceValues(func() (index, error) { return e.expand(year) }))
	}
	return known.(func() (index, error))()
}

// expand gives what it has found so far, even with an error.
func (e *Events) expand(year int) (index, error) {
	var entries []entry
	work := budget(maxSteps)
	for _, event := range e.events {
		event.each(newYear(year), newYear(year+1), &work, func(o occurrence) bool {
			entries = append(entries, newEntry(o, event.text, year))
			return len(entries) <= maxPerYear
		})
		if len(entries) > maxPerYear {
			return newIndex(entries), fmt.Errorf("it has more than %d occurrences in %d; narrow it with match", maxPerYear, year)
		} else if work.spent() {
			return newIndex(entries), errTooManySteps
		}
	}
	return newIndex(entries), nil
}

// each visits at least the entries that overlap span in any zone.
func (e *Events) each(span scheduler.Interval, visit func(*entry)) {
	from, until := nearby(span)
	first := asTime(from).Year()
	for year := first; year <= asTime(until).Year(); year++ {
		entries, _ := e.in(year) // Prepare reports it
		entries.each(span, func(found *entry) {
			if year == first || !found.carriedOver {
				visit(found)
			}
		})
	}
}

// Intervals lists the occurrences.
func (e *Events) Intervals(span scheduler.Interval, zone *time.Location) []scheduler.Interval {
	return intervalsOf(e.each, span, zone)
}

// Events lists the occurrences with their counts.
func (e *Events) Events(span scheduler.Interval, zone *time.Location, pattern *regexp.Regexp) []scheduler.Event {
	return eventsOf(e.each, span, zone, e.countsBy(pattern))
}

// KnowsCounts is always true, because the events' text is at hand.
func (e *Events) KnowsCounts(*regexp.Regexp) bool { return true }

// HasCount reports whether a pattern finds a count in any event.
func (e *Events) HasCount(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(e.countsBy(pattern), func(count int32) bool { return count != noCount })
}

func (e *Events) countsBy(pattern *regexp.Regexp) []int32 {
	known, ok := e.counts.Get(pattern.String())
	if !ok {
		known = sync.OnceValue(func() []int32 {
			counts := make([]int32, len(e.texts))
			for i, text := range e.texts {
				if counts[i] = countIn(text.summary, pattern); counts[i] == noCount {
					counts[i] = countIn(text.description, pattern)
				}
			}
			return counts
		})
		e.counts.Add(pattern.String(), known)
	}
	return known.(func() []int32)()
}

func countIn(text string, pattern *regexp.Regexp) int32 {
	match := pattern.FindStringSubmatch(text)
	if len(match) < 2 {
		return noCount
	}
	digits := strings.TrimSpace(match[1])
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return noCount
	}
	count, _ := strconv.ParseUint(digits, 10, 64) // too many digits give the largest number
	return int32(min(count, maxCount))
}
