package report

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/server/api"
)

func everyPool(string) bool { return true }

// fourDays is at noon on 2 February. Since 30 January, each pool but the idle one has held one placeholder.
func fourDays() ledger.View {
	now := time.Date(2027, 1, 30, 0, 0, 0, 0, time.UTC)
	clock := func() time.Time { return now }
	l := ledger.New(ledger.Options{Now: clock, Steady: clock})
	observe := func(pool string, count int, terms ledger.Terms, starts ...ledger.Start) {
		l.Observe(pool, ledger.Observation{
			Known: true, Terms: &terms, TimeToWarm: 95, Starts: starts, Placeholders: slices.Repeat([]ledger.Placeholder{{Node: "n"}}, count),
		})
	}
	web := ledger.Terms{Team: "search", Price: new(0.5), CountsStarts: true}
	observe("web", 2, web)
	observe("web", 1, web, ledger.Start{ID: "a", Node: "n", Worth: 1, Created: now, Started: now})
	observe("gpu", 1, ledger.Terms{Team: "search", Price: new(3.0), CountsStarts: true})
	observe("007", 1, ledger.Terms{})
	observe("idle", 0, ledger.Terms{Price: new(1.0)})
	now = now.Add(84 * time.Hour)
	return l.View()
}

func build(t *testing.T, written api.ReportQuery, visible func(string) bool) api.Report {
	view := fourDays()
	query, err := ParseQuery(written, view.Today)
	require.NoError(t, err)
	return Build(view, query, visible, api.SpendList{})
}

func TestReportsAsCSV(t *testing.T) {
	const figures = "nodeHours,cost,warmStarts,coldStarts,savedStarts,savedSeconds\n"
	for want, query := range map[string]api.ReportQuery{
		"pool,team," + figures + "'007,,36,,,,,\ngpu,search,36,108,0,0,0,0\nidle,,0,0,,,,\nweb,search,36,18,0,0,0,0\n": {},
		"team," + figures + ",48,,,,,\nsearch,96,168,1,0,1,95\n":                                                       {Month: "2027-01", By: "team"},
		"day," + figures + "2027-01-31,24,12,0,0,0,0\n2027-02-01,24,12,0,0,0,0\n2027-02-02,12,6,0,0,0,0\n":             {From: "2027-01-31", By: "day", Pool: "web"},
		"pool,team," + figures + "gpu,search,24,72,0,0,0,0\nweb,search,24,12,1,0,1,95\n":                               {Until: "2027-01-30", Team: "search"},
		"pool,team," + figures: {Month: "2026-12"},
	} {
		var text strings.Builder
		require.NoError(t, WriteCSV(&text, build(t, query, everyPool)))
		assert.Equal(t, want, text.String(), query)
	}
}

func TestAnUnknownFigureIsLeftOutAndAHiddenPoolCountsNowhere(t *testing.T) {
	report := build(t, api.ReportQuery{}, func(pool string) bool { return pool == "007" })
	text, err := json.Marshal([]any{report.Rows, report.Total})
	require.NoError(t, err)
	assert.JSONEq(t, `[[{"pool": "007", "nodeHours": 36}], {"nodeHours": 36}]`, string(text))
	assert.Len(t, report.Advice, 1)
}

func TestAdviceComesCostliestFirstAndAfterBudgets(t *testing.T) {
	view := fourDays()
	spend := api.SpendList{Teams: []api.Spend{{Team: "search", Day: api.Period{Budget: new(40.0), State: api.BudgetExhausted}}}}
	assert.Equal(t, []api.Advice{
		{Team: "search", Message: "Team search has spent its daily budget of 40.00, and has no placeholders until the day ends."},
		{Pool: "gpu", Team: "search", Message: "Pool gpu has cost 252.00 in 4 days and saved no start. Check that its pods land on its nodes, or lower its counts."},
		{Pool: "007", Message: "Pool 007 has no price, so its cost is not known. Give it a costPerHour, or add prices to the file."},
	}, Build(view, Query{Days: ledger.Days{First: view.Today - 30, Last: view.Today}, By: "pool"}, everyPool, spend).Advice)
}

func TestNamesStayText(t *testing.T) {
	for _, name := range []string{"=1+1", "+a", "-a", "@a", "007", "1e5", "mar1", "sept-2", "TRUE"} {
		assert.Equal(t, "'"+name, text(name))
	}
	for _, name := range []string{"", "web", "marketing", "search.ci-runners", "truest"} {
		assert.Equal(t, name, text(name))
	}
}

func TestBadQueries(t *testing.T) {
	for want, query := range map[string]api.ReportQuery{
		"not both":           {Month: "2027-01", From: "2027-01-01"},
		"not written as":     {Month: "2027-13"},
		`from "1/1/27"`:      {From: "1/1/27"},
		`until "2027-02-30"`: {Until: "2027-02-30"},
		"is after until":     {From: "2027-02-01", Until: "2027-01-01"},
		"at most 3660 days":  {From: "0001-01-01"},
		"pool, team or day":  {By: "week"},
	} {
		_, err := ParseQuery(query, 20000)
		assert.ErrorContains(t, err, want)
	}
}
