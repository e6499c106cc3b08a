package ics

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/teambition/rrule-go"
)

func randomRule(random *rand.Rand) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	frequency := pick("YEARLY", "MONTHLY", "WEEKLY", "DAILY", "HOURLY")
	days := map[string][]string{
		"YEARLY":  {"", "BYWEEKNO=1,20,-2;BYDAY=MO,SU", "BYYEARDAY=1,100,-1", "BYDAY=20MO,-1FR", "BYMONTH=3,10;BYDAY=-1SU", "BYMONTH=2,7", "BYMONTHDAY=13;BYDAY=FR"},
		"MONTHLY": {"", "BYDAY=2TU,-1SA", "BYMONTHDAY=31,-3", "BYDAY=MO,TU,WE,TH,FR;BYSETPOS=1,-1", "BYDAY=5WE", "BYDAY=SA;BYMONTHDAY=7,8,9,10,11,12,13"},
		"WEEKLY":  {"", "BYDAY=TU,SU", "BYDAY=MO,FR;BYMONTH=1,12"},
		"DAILY":   {"", "BYDAY=SA,SU", "BYMONTH=2", "BYHOUR=9,17;BYMINUTE=0,30"},
		"HOURLY":  {"BYDAY=WE;BYMONTH=5", "BYMONTHDAY=1;BYMINUTE=15,45"},
	}[frequency]
	return strings.Join([]string{
		"FREQ=" + frequency, pick(days...), "INTERVAL=" + pick("1", "1", "5", "11"), "WKST=" + pick("MO", "SU", "TH"), pick("", "", "COUNT=40", "UNTIL=20270615T120000"),
	}, ";")
}

func TestRulesAgreeWithTheLibraryFromAnyPointInTheSeries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	found := 0
	for range 1000 {
		text := strings.Trim(strings.ReplaceAll(randomRule(random), ";;", ";"), ";")
		first := newYear(2022) + random.Int64N(5*365*day)
		from, until := newYear(2025)+random.Int64N(2*365*day), newYear(2030)

		option, err := rrule.StrToROption(text)
		require.NoError(t, err)
		option.Dtstart = asTime(first)
		library, err := rrule.NewRRule(*option)
		require.NoError(t, err)
		want := library.Between(asTime(from), asTime(until-1), true)

		r := reader{budget: maxSteps}
		parsed, err := r.rule(text, wallTime{wall: first})
		require.NoError(t, err, text)
		var got []time.Time
		for at := range parsed.starts(from, until, &r.budget) {
			got = append(got, asTime(at))
		}
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(got), "%s since %s, from %s", text, asTime(first), asTime(from))
		found += len(got)
	}
	require.Greater(t, found, 10_000)
}
