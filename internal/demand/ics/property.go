package ics

import (
	"fmt"
	"iter"
	"regexp"
	"strings"
)

type valueKind int

const (
	// optional is a value whose loss should not cost its event.
	optional valueKind = iota + 1
	required
	// dated is a required value that starts with a date.
	dated
)

// propertiesUsed leaves out attendees, attachments and the like, so that they take no memory.
var propertiesUsed = map[string]valueKind{
	"UID": required, "SUMMARY": required, "STATUS": required, "DURATION": required, "RRULE": required, "EXRULE": required,
	"DTSTART": dated, "DTEND": dated, "RDATE": dated, "EXDATE": dated, "RECURRENCE-ID": dated,
	"TZID": required, "TZOFFSETFROM": required, "TZOFFSETTO": required,
	"DESCRIPTION": optional, "X-ALT-DESC": optional, "SEQUENCE": optional, "DTSTAMP": optional, "LAST-MODIFIED": optional, "X-WR-TIMEZONE": optional,
}

var (
	startsWithDate = regexp.MustCompile(`^\s*(\d{4}-?\d\d-?\d\d|$)`)
	textEscapes    = strings.NewReplacer(`\\`, `\`, `\;`, ";", `\,`, ",", `\n`, "\n", `\N`, "\n")
)

// property is one line, such as DTSTART;TZID=Asia/Tokyo:20270315T090000.
type property struct{ name, parameters, value string }

// parseProperty returns the zero property for a line that is not used.
func parseProperty(line string) (property, error) {
	end := max(0, strings.IndexAny(line, ";:"))
	name := strings.ToUpper(line[:end])
	kind := propertiesUsed[name]
	if kind == 0 {
		return property{}, nil
	}
	colon, quoted := -1, false
	for i := end; i < len(line); i++ {
		if line[i] == '"' {
			quoted = !quoted
		} else if line[i] == ':' && !quoted {
			// Some exports do not quote a zone such as (UTC+01:00) Paris, so a later colon may be the one.
			isLast := kind != dated || i == end || startsWithDate.MatchString(line[i+1:min(i+20, len(line))])
			if colon < 0 || isLast {
				colon = i
			}
			if isLast {
				break
			}
		}
	}
	switch {
	case colon >= 0:
		return property{name, line[end:colon], strings.TrimSpace(line[colon+1:])}, nil
	case kind == optional:
		return property{}, nil
	}
	return property{}, fmt.Errorf("its %s line is malformed", name)
}

func (p property) parameter(name string) string {
	quoted := false
	for part := range strings.FieldsFuncSeq(p.parameters, func(r rune) bool {
		quoted = quoted != (r == '"')
		return r == ';' && !quoted
	}) {
		if key, value, _ := strings.Cut(part, "="); strings.EqualFold(key, name) {
			return textEscapes.Replace(strings.Trim(value, `" `))
		}
	}
	return ""
}

func (p property) text() string { return textEscapes.Replace(p.value) }

// items yields the values of a list, without the empty ones.
func (p property) items() iter.Seq[string] {
	return strings.FieldsFuncSeq(p.value, func(r rune) bool { return r == ',' })
}
