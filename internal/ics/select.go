package ics

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/utils/lru"
)

// Filter chooses events by regular expressions. An empty one is not applied.
type Filter struct {
	// Summary and Description must each match, and Exclude must match neither.
	Summary, Description, Exclude string
}

type eventText struct{ summary, description string }

// search is a compiled Filter.
type search struct {
	summary, description, exclude pattern
	budget                        budget
	// matched counts the events that Summary, then also Description, and then also Exclude have matched.
	matched [3]int
}

type pattern struct {
	*regexp.Regexp
	size int
}

func compile(text string) (pattern, error) {
	compiled, err := regexp.Compile(text)
	if err != nil || text == "" {
		return pattern{}, err
	}
	return pattern{compiled, PatternSize(compiled)}, nil
}

func (s *search) finds(p pattern, text string) bool {
	return p.Regexp == nil || s.budget.spend(p.size*(1+len(text))) && p.MatchString(text)
}

func (s *search) admits(text eventText) bool {
	// Many changes may share the text of their series. This bounds what a count pattern has to search later.
	if !s.budget.spend((len(text.summary) + len(text.description)) * (maxSearch / (4 * MaxBytes))) {
		return false
	}
	if !s.finds(s.summary, text.summary) {
		return false
	}
	if s.matched[0]++; !s.finds(s.description, text.description) {
		return false
	}
	if s.matched[1]++; s.exclude.Regexp == nil || !s.finds(s.exclude, text.summary) && !s.finds(s.exclude, text.description) {
		return true
	}
	s.matched[2]++
	return false
}

// unmatched names the first pattern that matched no event. Later ones were never tried.
func (s *search) unmatched() string {
	for i, p := range []pattern{s.summary, s.description, s.exclude} {
		if p.Regexp != nil && s.matched[i] == 0 {
			return fmt.Sprintf("%s %.80q matches no event", []string{"match", "matchDescription", "exclude"}[i], p.String())
		}
	}
	if s.matched[2] > 0 && s.matched[2] == s.matched[1] {
		return fmt.Sprintf("exclude %.80q drops every event", s.exclude.String())
	}
	return ""
}

// reader reads the events of one document.
type reader struct {
	search search
	budget budget

	// timezones is keyed by TZID in lower case.
	timezones map[string]*component
	zones     map[string]zoneResult
	// home is the zone of the document's owner, or nil.
	home *time.Location

	result    *Events
	textIndex map[eventText]int32
	// faults describes the first few of the events left out.
	faults  []string
	leftOut int
}

// Select returns the events that pass the filter. It leaves out, and names, those that it cannot read.
func (d *Document) Select(filter Filter) (*Events, error) {
	summary, summaryErr := compile(filter.Summary)
	description, descriptionErr := compile(filter.Description)
	exclude, excludeErr := compile(filter.Exclude)
	if err := cmp.Or(summaryErr, descriptionErr, excludeErr); err != nil {
		return nil, err
	}
	r := reader{
		search: search{summary: summary, description: description, exclude: exclude, budget: maxSearch}, budget: maxSteps,
		timezones: map[string]*component{}, zones: map[string]zoneResult{}, textIndex: map[eventText]int32{},
		result: &Events{counts: lru.New(maxPatterns)},
	}
	r.readTimezones(d)
	for _, s := range groupByUID(d.events) {
		switch r.readSeries(s); {
		case r.budget.spent():
			return nil, errTooManySteps
		case r.search.budget.spent():
			return nil, errTooMuchSearch
		}
	}
	events := r.result
	events.unmatched = r.search.unmatched()
	if r.leftOut > 0 {
		events.Skipped = fmt.Errorf("left out %d of %d events: %s", r.leftOut, r.leftOut+events.Len(), strings.Join(r.faults, "; "))
		// With nothing readable, what the calendar holds is unknown, not empty.
		if events.Len() == 0 {
			return nil, events.Skipped
		}
	}
	return events, nil
}

func (r *reader) readTimezones(d *Document) {
	home := d.homeZone
	for _, definition := range d.timezones {
		name := strings.Trim(definition.first("TZID").text(), `"`)
		r.timezones[strings.ToLower(name)], home = definition, cmp.Or(home, name)
	}
	r.home, _ = r.zone(home) // only a hint
}

// keep adds a wanted event to the result, or reports why it could not be read.
func (r *reader) keep(v *revision, e *event, err error) {
	if !v.wanted {
		return
	}
	if err != nil {
		r.leaveOut(v, err)
		return
	}
	index, known := r.textIndex[v.text]
	if !known {
		index = int32(len(r.result.texts))
		r.textIndex[v.text], r.result.texts = index, append(r.result.texts, v.text)
	}
	e.text = index
	r.result.events = append(r.result.events, e)
}

func (r *reader) leaveOut(v *revision, err error) {
	if r.leftOut++; len(r.faults) < 3 {
		r.faults = append(r.faults, fmt.Sprintf("the event on line %d: %v", v.line, err))
	}
}
