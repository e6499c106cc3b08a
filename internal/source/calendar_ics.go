package source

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

// icsLinesUsed spares the parser the descriptions and attendees, and keeps a fault in those from costing an event.
var icsLinesUsed = regexp.MustCompile(`(?i)^(UID|SUMMARY|STATUS|DTSTART|DTEND|DURATION|RRULE|RDATE|EXDATE|EXRULE|RECURRENCE-ID)[;:]`)

// icsComponent is one VEVENT as written.
type icsComponent struct {
	line       int
	properties map[string][]*ical.BaseProperty
	fault      error
}

func (c *icsComponent) first(name string) *ical.BaseProperty {
	if all := c.properties[name]; len(all) > 0 {
		return all[0]
	}
	return nil
}

func (c *icsComponent) text(name string) string {
	if property := c.first(name); property != nil {
		return strings.TrimSpace(property.Value)
	}
	return ""
}

func (c *icsComponent) add(line string) {
	used := icsLinesUsed.FindStringSubmatch(line)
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

// icsParse returns the events whose summary matches. It leaves out, and names, those that it cannot read.
func icsParse(data []byte, match *regexp.Regexp) (*icsEvents, error) {
	components, err := icsSplit(data)
	if err != nil {
		return nil, err
	}
	reader := icsReader{moved: map[string][]*icsComponent{}}
	for _, component := range components {
		if uid := component.text("UID"); uid != "" && component.first("RECURRENCE-ID") != nil {
			reader.moved[uid] = append(reader.moved[uid], component)
		}
	}
	result := &icsEvents{}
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
		result.skipped = fmt.Errorf("left out %d of %d events: %s", len(faults), len(faults)+len(result.events), strings.Join(faults[:min(3, len(faults))], "; "))
	}
	// With nothing readable, what the calendar holds is unknown, not empty.
	if len(faults) > 0 && len(result.events) == 0 {
		return nil, result.skipped
	}
	return result, nil
}

// icsSplit cuts the document into events itself, because the library's parser gives up at the first bad one.
func icsSplit(data []byte) ([]*icsComponent, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("decode the text: %w", err)
	}
	var components []*icsComponent
	var open *icsComponent
	began, ended, nested := false, false, 0
	for _, line := range icsUnfold(data) {
		switch marker := strings.ToUpper(strings.TrimSpace(line.text)); {
		case marker == "BEGIN:VCALENDAR":
			began, ended = true, false
		case !began:
			return nil, errors.New("it is not an iCalendar document: it does not start with BEGIN:VCALENDAR")
		case marker == "END:VCALENDAR":
			ended = true
		case marker == "BEGIN:VEVENT":
			open, nested = &icsComponent{line: line.number, properties: map[string][]*ical.BaseProperty{}}, 0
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

type icsLine struct {
	number int
	text   string
}

// icsUnfold joins continued lines, takes any line ending, and drops blank lines.
func icsUnfold(data []byte) []icsLine {
	if !bytes.ContainsRune(data, '\n') {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	var lines []icsLine
	var current []byte
	number, start := 0, 0
	flush := func() {
		if len(bytes.TrimSpace(current)) > 0 {
			lines = append(lines, icsLine{start, string(current)})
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
