package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

func cronOpenings(when scheduler.Recurrence, location *time.Location, from time.Time, days int) []string {
	policy := scheduler.Policy{Location: location, Windows: []scheduler.Window{{When: when, NodeCount: new(1)}}}
	var openings []string
	for _, step := range scheduler.Plan(policy, scheduler.Interval{Start: from, End: from.AddDate(0, 0, days)}, nil) {
		if step.Count > 0 {
			openings = append(openings, step.At.In(location).Format("Mon 02 15:04 -07"))
		}
	}
	return openings
}

func TestCronOpens(t *testing.T) {
	for name, c := range map[string]struct {
		expression, zone, from string
		days                   int
		want                   []string
	}{
		"7 is Sunday":                {"0 8 * * 7", "UTC", "2027-01-04", 7, []string{"Sun 10 08:00 +00"}},
		"weekday ranges wrap":        {"0 8 * * SAT-MON", "UTC", "2027-01-05", 7, []string{"Sat 09 08:00 +00", "Sun 10 08:00 +00", "Mon 11 08:00 +00"}},
		"both day fields are an or":  {"0 8 6 * fri", "UTC", "2027-01-04", 7, []string{"Wed 06 08:00 +00", "Fri 08 08:00 +00"}},
		"@weekly":                    {"@weekly", "UTC", "2027-01-04", 7, []string{"Sun 10 00:00 +00"}},
		"a skipped time moves on":    {"30 2 * * *", "America/New_York", "2027-03-14", 1, []string{"Sun 14 03:30 -04"}},
		"a repeated time opens once": {"30 1 * * *", "America/New_York", "2027-11-07", 1, []string{"Sun 07 01:30 -04"}},
		"a day with no midnight":     {"0 0 * * *", "America/Santiago", "2026-09-06", 1, []string{"Sun 06 01:00 -03"}},
		"never on the wrong weekday": {"0 8 * * 6", "America/Santiago", "2026-09-04", 5, []string{"Sat 05 08:00 -04"}},
	} {
		t.Run(name, func(t *testing.T) {
			when, err := scheduler.ParseCron(c.expression, time.Minute)
			require.NoError(t, err)
			assert.Equal(t, c.want, cronOpenings(when, zone(c.zone), utc(c.from+" 00:00"), c.days))
		})
	}
}

var refusedCrons = map[string]string{
	"TZ=":             "takes no time zone",
	"CRON_TZ=UTC":     "takes no time zone",
	"@every 1h":       "is not one of",
	"0 0 0 * * *":     "it has 6 fields",
	"0 0 30 2 *":      "never occurs",
	", * * * *":       `minute ""`,
	"*/90 * * * *":    "from 1 to 60",
	"*-5 * * * *":     `minute "*-5"`,
	"0 0 L * *":       `day of month "L"`,
	"0 0 * * mon-foo": "a weekday is",
	"0 24 * * *":      "above maximum",
}

func TestCronRefusesWhatTheParserWouldMisread(t *testing.T) {
	for expression, want := range refusedCrons {
		_, err := scheduler.ParseCron(expression, time.Minute)
		assert.ErrorContains(t, err, want, expression)
	}
}

func FuzzParseCron(f *testing.F) {
	for expression := range refusedCrons {
		f.Add(expression)
	}
	f.Add("*/15 8-18 1,15 jan-jun fri-mon/2")
	f.Fuzz(func(t *testing.T, expression string) {
		when, err := scheduler.ParseCron(expression, time.Second)
		if err != nil {
			return
		}
		// 2028 is a leap year, so whatever is accepted opens within it.
		policy := scheduler.Policy{Windows: []scheduler.Window{{When: when, NodeCount: new(1)}}}
		decision, _ := scheduler.Decide(policy, utc("2028-01-01 00:00"), scheduler.Inputs{}, scheduler.Memory{})
		assert.NotZero(t, decision.NextChange)
	})
}

func cronPolicy(t testing.TB, expression string) scheduler.Policy {
	when, err := scheduler.ParseCron(expression, time.Minute)
	require.NoError(t, err)
	return scheduler.Policy{Location: zone("America/Chicago"), Windows: []scheduler.Window{{When: when, NodeCount: new(1)}}}
}

func TestACronForEveryHourMatchesInBothOfARepeatedHour(t *testing.T) {
	// 01:00 comes at 06:00 and again at 07:00 UTC.
	night := scheduler.Interval{Start: utc("2027-11-07 06:00"), End: utc("2027-11-07 08:00")}
	for expression, want := range map[string][]string{"* * * * *": {"06:00"}, "20 * * * *": {"06:20", "07:20"}, "@hourly": {"06:00", "07:00"}, "20 1 * * *": {"06:20"}} {
		var starts []string
		steps := scheduler.Plan(cronPolicy(t, expression), night, nil)
		for _, step := range steps {
			if step.NodeCount > 0 {
				starts = append(starts, step.At.Format("15:04"))
			}
		}
		assert.Equal(t, want, starts, expression)
		assert.Equal(t, expression == "* * * * *", len(steps) == 1, expression)
	}
}

func TestCronPointsToACalendarForDaysThatItCannotName(t *testing.T) {
	for _, expression := range []string{"0 0 L * *", "0 0 LW * *", "0 0 15W * *", "0 0 * * 5L", "0 0 * * fri#2"} {
		_, err := scheduler.ParseCron(expression, time.Hour)
		assert.ErrorContains(t, err, "RRULE:FREQ=MONTHLY;BYMONTHDAY=-1", expression)
	}
	cronPolicy(t, "0 0 * jul wed")
}
