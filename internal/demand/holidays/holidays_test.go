package holidays

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRulesAgreeWithAnIndependentSource(t *testing.T) {
	text, err := os.ReadFile("testdata/compared.txt")
	require.NoError(t, err)
	other := parseTable(string(text))
	weekdays := func(year int, days ...[]time.Time) (found []string) {
		for _, day := range slices.Concat(days...) {
			if day.Year() == year && day.Weekday() != time.Saturday && day.Weekday() != time.Sunday {
				found = append(found, day.Format(time.DateOnly))
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(found)))
	}
	for country, regions := range rules {
		for region := range regions {
			for year := 2026; year <= 2035; year++ {
				ours, theirs := weekdays(year, Days(country, region, year), Days(country, region, year+1)), weekdays(year, other.days(country, region, year))
				if country == "BR" || country == "ZA" && year == 2033 {
					// Days off by custom: Carnival and Corpus Christi, and 27 December when Christmas is a Sunday.
					assert.Subset(t, ours, theirs)
					assert.LessOrEqual(t, len(ours), len(theirs)+2)
				} else {
					assert.Equal(t, theirs, ours, "%s %s", country, region)
				}
			}
		}
	}
}

func TestEveryLineOfTheTableHoldsDatesOfItsYear(t *testing.T) {
	for country, regions := range listed() {
		for region, years := range regions {
			assert.Nil(t, rules[country][region], "%s %s has both rules and a table", country, region)
			for year, text := range years {
				var written string
				for _, day := range Days(country, region, year) {
					written += day.Format(" 0102")
				}
				require.Equal(t, text, written[min(1, len(written)):], "%s %s %d", country, region, year)
			}
		}
	}
}

func TestKnownDays(t *testing.T) {
	for _, c := range []struct {
		country, region, date string
		off                   bool
	}{
		{"MX", "", "2027-03-15", true}, {"MX", "", "2027-02-05", false}, {"AR", "", "2027-03-26", true}, {"NZ", "", "2027-06-25", true},
		{"ID", "", "2025-03-31", true}, {"TH", "", "2025-02-12", true}, {"KE", "", "2025-03-31", true},
		{"RU", "", "2027-01-08", true}, {"RU", "", "2027-06-14", true}, {"IN", "", "2027-01-26", true}, {"CN", "", "2026-02-17", true},
		{"KR", "", "2026-09-25", true}, {"SG", "", "2027-08-09", true}, {"IL", "", "2026-09-21", true}, {"AE", "", "2026-12-02", true},
		{"TR", "", "2027-10-29", true}, {"GB", "SCT", "2027-08-02", true}, {"GB", "SCT", "2027-08-30", false}, {"GB", "", "2027-08-30", true},
		{"CA", "QC", "2027-06-24", true}, {"CA", "", "2027-10-11", true}, {"US", "MA", "2027-04-19", true}, {"ES", "CT", "2026-09-11", true},
		{"CH", "", "2027-03-19", false}, {"DE", "MV", "2027-03-08", true},
	} {
		date, err := time.Parse(time.DateOnly, c.date)
		require.NoError(t, err)
		assert.Equal(t, c.off, slices.Contains(Days(c.country, c.region, date.Year()), date), "%v", c)
	}
}

func TestWarning(t *testing.T) {
	assert.Empty(t, Warning("FR", "", 1990, 2090))
	assert.Empty(t, Warning("CN", "", 2026, 2026))
	assert.Equal(t, "the holidays of CN are incomplete after 2026: the days that are decreed each year are missing", Warning("CN", "", 2026, 2027))
	assert.Contains(t, Warning("MW", "", 2027, 2027), "Eid al-Fitr is missing")
	assert.Equal(t, "no holidays of US-TX are known for 2041", Warning("US", "TX", 2040, 2041))
}
