package ics

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/utils/lru"
)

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
