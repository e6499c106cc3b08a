// Package holidays knows the public holidays of countries and their regions.
package holidays

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rickar/cal/v2"
	"github.com/rickar/cal/v2/at"
	"github.com/rickar/cal/v2/be"
	"github.com/rickar/cal/v2/br"
	"github.com/rickar/cal/v2/cy"
	"github.com/rickar/cal/v2/cz"
	"github.com/rickar/cal/v2/de"
	"github.com/rickar/cal/v2/ee"
	"github.com/rickar/cal/v2/es"
	"github.com/rickar/cal/v2/fi"
	"github.com/rickar/cal/v2/fr"
	"github.com/rickar/cal/v2/gb"
	"github.com/rickar/cal/v2/hr"
	"github.com/rickar/cal/v2/ie"
	"github.com/rickar/cal/v2/it"
	"github.com/rickar/cal/v2/jp"
	"github.com/rickar/cal/v2/lt"
	"github.com/rickar/cal/v2/lv"
	"github.com/rickar/cal/v2/mt"
	"github.com/rickar/cal/v2/nc"
	"github.com/rickar/cal/v2/no"
	"github.com/rickar/cal/v2/pl"
	"github.com/rickar/cal/v2/pt"
	"github.com/rickar/cal/v2/ro"
	"github.com/rickar/cal/v2/se"
	"github.com/rickar/cal/v2/si"
	"github.com/rickar/cal/v2/us"
	"github.com/rickar/cal/v2/za"
)

// Countries lists the known ISO 3166 country codes, sorted.
func Countries() []string {
	return sortedKeys(rules, listed())
}

// Regions lists a country's region codes, sorted. It includes "" if the country has a nationwide list.
func Regions(country string) []string {
	return sortedKeys(rules[country], listed()[country])
}

func sortedKeys[A, B any](a map[string]A, b map[string]B) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
}

// Warning says how a list falls short in any of the years from first to last, and is "" if it does not.
func Warning(country, region string, first, last int) string {
	years := listed()[country][region]
	if years == nil {
		return ""
	}
	name := strings.TrimSuffix(country+"-"+region, "-")
	for year := first; year <= last; year++ {
		if _, known := years[year]; !known {
			return fmt.Sprintf("no holidays of %s are known for %d", name, year)
		}
	}
	if known, ok := announced[country]; ok && last > known.year {
		return fmt.Sprintf("the holidays of %s are incomplete after %d: %s", name, known.year, known.later)
	}
	return ""
}

// Days returns each of a year's holidays, and each day off given in place of one, as midnight UTC.
// A day given in place may fall in the year before or after.
func Days(country, region string, year int) []time.Time {
	days := listed().days(country, region, year)
	for _, holiday := range rules[country][region] {
		actual, observed := holiday.Calc(year)
		for _, day := range []time.Time{actual, observed} {
			if !day.IsZero() {
				days = append(days, time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, time.UTC))
			}
		}
	}
	slices.SortFunc(days, time.Time.Compare)
	return slices.Compact(days)
}

// tableText holds the lists that follow the moon or yearly decrees, or whose rules the library lacks.
//
//go:embed days.txt
var tableText string

// announced gives the last year whose days were all fixed when days.txt was written, for the countries that fix some each year.
var announced = map[string]struct {
	year int
	// later says what is uncertain in the years after it.
	later string
}{
	"AE": {2025, moonSighting}, "BJ": {2025, moonSighting}, "ID": {2025, moonSighting}, "IN": {2025, moonSighting},
	"KE": {2025, moonSighting}, "SG": {2026, moonSighting}, "TR": {2032, moonSighting},
	"AR": {2026, decree}, "CN": {2026, decree}, "ES": {2026, decree}, "HU": {2026, decree}, "RU": {2025, decree}, "TH": {2026, decree},
	"UA": {2025, "it has no days off, as under martial law"},
	"MW": {2019, "Eid al-Fitr is missing"},
}

const (
	moonSighting = "the days that follow the moon are estimates"
	decree       = "the days that are decreed each year are missing"
)

// table gives each year's days as written, by country and then region.
type table map[string]map[string]map[int]string

var listed = sync.OnceValue(func() table { return parseTable(tableText) })

func parseTable(text string) table {
	t := table{}
	for line := range strings.Lines(text) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		yearText, days, _ := strings.Cut(rest, " ")
		year, err := strconv.Atoi(yearText)
		if err != nil {
			continue // the heading
		}
		country, region, _ := strings.Cut(name, "-")
		if t[country] == nil {
			t[country] = map[string]map[int]string{}
		}
		if t[country][region] == nil {
			t[country][region] = map[int]string{}
		}
		t[country][region][year] = days
	}
	return t
}

func (t table) days(country, region string, year int) (days []time.Time) {
	for text := range strings.FieldsSeq(t[country][region][year]) {
		mmdd, _ := strconv.Atoi(text) // a test reads every line
		days = append(days, time.Date(year, time.Month(mmdd/100), mmdd%100, 0, 0, 0, 0, time.UTC))
	}
	return days
}

// rules are the lists that can be worked out for any year. They are keyed by ISO 3166 country and then region; "" is the whole country.
var rules = map[string]map[string][]*cal.Holiday{
	"AT": {"": at.Holidays},
	"BE": {"": be.Holidays},
	"BR": {"": br.Holidays},
	"CY": {"": cy.Holidays},
	"CZ": {"": cz.Holidays},
	"DE": {
		"": de.Holidays, "BB": de.HolidaysBB, "BE": de.HolidaysBE, "BW": de.HolidaysBW, "BY": de.HolidaysBY,
		"HB": de.HolidaysHB, "HE": de.HolidaysHE, "HH": de.HolidaysHH, "NI": de.HolidaysNI,
		"NW": de.HolidaysNW, "RP": de.HolidaysRP, "SH": de.HolidaysSH, "SL": de.HolidaysSL, "SN": de.HolidaysSN,
		"ST": de.HolidaysST, "TH": de.HolidaysTH,
	},
	"EE": {"": ee.Holidays},
	"ES": {"": es.Holidays},
	"FI": {"": fi.Holidays},
	"FR": {"": fr.Holidays},
	"GB": {"": gb.Holidays},
	"HR": {"": hr.Holidays},
	"IE": {"": ie.Holidays},
	"IT": {"": it.Holidays},
	"JP": {"": jp.Holidays},
	"LT": {"": lt.Holidays},
	"LV": {"": lv.Holidays},
	"MT": {"": mt.Holidays},
	"NC": {"": nc.Holidays},
	"NO": {"": no.Holidays},
	"PL": {"": pl.Holidays},
	"PT": {"": pt.Holidays},
	"RO": {"": ro.Holidays},
	"SE": {"": se.Holidays},
	"SI": {"": si.Holidays},
	"US": {"": us.Holidays},
	"ZA": {"": za.Holidays},
}
