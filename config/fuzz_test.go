package config

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

func seed(f *testing.F, texts ...string) {
	for _, text := range texts {
		f.Add(text)
	}
}

func FuzzDays(f *testing.F) {
	seed(f, "mon-fri", "Fri–Mon, wed", "weekends", "-", "sun to sun")
	f.Fuzz(func(t *testing.T, text string) {
		days, err := parseDays(text)
		if err != nil {
			return
		}
		var names []string
		for weekday, named := range days {
			if named {
				names = append(names, time.Weekday(weekday).String())
			}
		}
		again, err := parseDays(strings.Join(names, ","))
		require.NoError(t, err)
		require.Equal(t, days, again)
	})
}

func FuzzTimes(f *testing.F) {
	seed(f, "fri 20:00", "Sunday 12:30 a.m.", "2027-03-01T24:00", "2028-02-29 09:00:00.0 +0530", "2027-03-01..2027-03-05", "8:00", " ")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := parseMoment(text); err == nil {
			require.True(t, m.clock >= 0 && m.clock <= day)
			require.Less(t, m.instant(time.UTC).Sub(m.wall()).Abs(), 15*time.Hour)
		}
		if dates, err := parseDateRange(text); err == nil {
			require.True(t, dates.End.After(dates.Start))
		}
	})
}

func FuzzDuration(f *testing.F) {
	seed(f, "1h30m", "1.5d", "2 weeks", ".5us", "9223372036854775807ns", "600", "+0")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		require.GreaterOrEqual(t, got, time.Duration(0))
		if want, goErr := time.ParseDuration(text); goErr == nil && !strings.HasPrefix(text, "-") {
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}

// requireUsable checks what the daemon relies on: a pool that passes can be planned, and a problem can be acted on.
func requireUsable(t *testing.T, pool Pool, problems Problems) {
	for _, problem := range problems {
		require.NotEmpty(t, problem.Fix, problem)
		require.Equal(t, problem.String(), printable(problem.String()))
	}
	if len(problems) == 0 {
		for _, step := range scheduler.Plan(pool.Policy, scheduler.Interval{Start: date(2027, 3, 27), End: date(2027, 3, 29)}, nil) {
			require.GreaterOrEqual(t, step.Count, 0)
		}
	}
}

func FuzzFile(f *testing.F) {
	whole, err := os.ReadFile("testdata/everything.yaml")
	require.NoError(f, err)
	seed(f, string(whole), withWindow("cron: 0 2 * * *, duration: 1h"), withWindow("from: fri 24:00, until: mon 6am"), "x-a: &a {name: a}\npools: [{<<: *a}]", "\r\r\r[")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse("f.yaml", []byte(text))
		if err != nil {
			var problems Problems
			require.ErrorAs(t, err, &problems)
			require.Positive(t, problems[0].Line)
			requireUsable(t, Pool{}, problems)
			return
		}
		for _, name := range file.PoolNames() {
			pool, problems := file.Resolve(name, nil)
			require.Empty(t, problems)
			requireUsable(t, pool, nil)
		}
	})
}

func FuzzOverride(f *testing.F) {
	file := everything(f)
	seed(f, `{"nodeCount": 0}`, `{"forecast": {"prometheus": {"url": "http://a"}}}`, `{"windows": [null, {"days": ["mon"], "floor": 1}]}`,
		`{"triggers": [{"name": "a", "query": "up", "prometheus": {"url": "http://a"}}], "hardwareProfile": {"memory": "1Gi"}}`)
	f.Fuzz(func(t *testing.T, override string) {
		pool, problems := file.Resolve("web", []byte(override))
		requireUsable(t, pool, problems)
		for _, trigger := range pool.Triggers {
			if trigger.Endpoint.HTTPConfig.Authorization != nil {
				require.Contains(t, []string{"https://metrics.example.org/prometheus", "http://jobs/stats"}, trigger.Endpoint.URL)
			}
		}
	})
}
