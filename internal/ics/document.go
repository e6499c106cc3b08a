package ics

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	ical "github.com/arran4/golang-ical"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// linesUsed spares the parser the descriptions and attendees, and keeps a fault in those from costing an event.
var linesUsed = regexp.MustCompile(`(?i)^(UID|SUMMARY|STATUS|DTSTART|DTEND|DURATION|RRULE|RDATE|EXDATE|EXRULE|RECURRENCE-ID)[;:]`)

// component is one VEVENT as written.
type component struct {
	line       int
	properties map[string][]*ical.BaseProperty
	fault      error
}

func (c *component) first(name string) *ical.BaseProperty {
	if all := c.properties[name]; len(all) > 0 {
		return all[0]
	}
	return nil
}

func (c *component) text(name string) string {
	if property := c.first(name); property != nil {
		return strings.TrimSpace(property.Value)
	}
	return ""
}

func (c *component) add(line string) {
	used := linesUsed.FindStringSubmatch(line)
	if used == nil {
		return
	}
	name := strings.ToUpper(used[1])
	property, err := ical.ParseProperty(ical.ContentLine(name + line[len(used[1]):]))
	if err != nil || property == nil {
		c.fault = fmt.Errorf("its %s line is malformed", name)
		return
	}
	c.properties[name] = append(c.properties[name], property)
}

// Parse returns the events whose summary matches. It leaves out, and names, those that it cannot read.
func Parse(data []byte, match *regexp.Regexp) (*Events, error) {
	components, err := split(data)
	if err != nil {
		return nil, err
	}
	reader := reader{moved: map[string][]*component{}}
	for _, component := range components {
		if uid := component.text("UID"); uid != "" && component.first("RECURRENCE-ID") != nil {
			reader.moved[uid] = append(reader.moved[uid], component)
		}
	}
	result := &Events{}
	var faults []string
	for _, component := range components {
		if !match.MatchString(component.text("SUMMARY")) || strings.EqualFold(component.text("STATUS"), "CANCELLED") {
			continue
		}
		if event, err := reader.event(component); err != nil {
			faults = append(faults, fmt.Sprintf("the event on line %d: %v", component.line, err))
		} else {
			result.events = append(result.events, event)
		}
	}
	if len(faults) > 0 {
		result.Skipped = fmt.Errorf("left out %d of %d events: %s", len(faults), len(faults)+len(result.events), strings.Join(faults[:min(3, len(faults))], "; "))
	}
	// With nothing readable, what the calendar holds is unknown, not empty.
	if len(faults) > 0 && len(result.events) == 0 {
		return nil, result.Skipped
	}
	return result, nil
}

// split cuts the document into events itself, because the library's parser gives up at the first bad one.
func split(data []byte) ([]*component, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("decode the text: %w", err)
	}
	var components []*component
	var open *component
	began, ended, nested := false, false, 0
	for _, line := range unfold(data) {
		switch marker := strings.ToUpper(strings.TrimSpace(line.text)); {
		case marker == "BEGIN:VCALENDAR":
			began, ended = true, false
		case !began:
			return nil, errors.New("it is not an iCalendar document: it does not start with BEGIN:VCALENDAR")
		case marker == "END:VCALENDAR":
			ended = true
		case marker == "BEGIN:VEVENT":
			open, nested = &component{line: line.number, properties: map[string][]*ical.BaseProperty{}}, 0
			components = append(components, open)
		case open == nil, marker == "END:VEVENT":
			open = nil
		case strings.HasPrefix(marker, "BEGIN:"):
			nested++
		case strings.HasPrefix(marker, "END:"):
			nested--
		case nested <= 0:
			open.add(line.text)
		}
	}
	if !ended {
		return nil, errors.New("it is empty or cut short: END:VCALENDAR is missing")
	}
	return components, nil
}

type contentLine struct {
	number int
	text   string
}

// unfold joins continued lines, takes any line ending, and drops blank lines.
func unfold(data []byte) []contentLine {
	if !bytes.ContainsRune(data, '\n') {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	var lines []contentLine
	var current []byte
	number, start := 0, 0
	flush := func() {
		if len(bytes.TrimSpace(current)) > 0 {
			lines = append(lines, contentLine{start, string(current)})
		}
	}
	for line := range bytes.Lines(data) {
		number++
		switch line = bytes.TrimRight(line, "\r\n"); {
		case len(line) == 0:
		case line[0] == ' ' || line[0] == '\t':
			current = append(current, line[1:]...)
		default:
			flush()
			current, start = append(current[:0], line...), number
		}
	}
	flush()
	return lines
}
