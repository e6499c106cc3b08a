// Package holidays knows the public holidays of countries and their regions.
package holidays

import (
	"maps"
	"slices"
	"time"
)

// Countries lists the known ISO 3166 country codes, sorted.
func Countries() []string {
	return slices.Sorted(maps.Keys(byCountry))
}

// Regions lists a country's region codes, sorted. It includes "" if the country has a nationwide list.
func Regions(country string) []string {
	return slices.Sorted(maps.Keys(byCountry[country]))
}

// Days returns each of a year's holidays, and each day off given in place of one, as midnight UTC.
// A day given in place may fall in the year before or after.
func Days(country, region string, year int) []time.Time {
	var days []time.Time
	for _, holiday := range byCountry[country][region] {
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
