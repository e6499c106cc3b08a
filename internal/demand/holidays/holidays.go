// Package holidays knows the public holidays of countries and their regions.
package holidays

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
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
