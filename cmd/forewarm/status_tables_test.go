package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/server/api"
)

func TestAForecastShowsItsRecordOnceItHasOne(t *testing.T) {
	assert.Equal(t, "demand ?, bound ?", forecastSummary(api.Forecast{}))
	assert.Equal(t, "demand 10, bound 12.5, covers 95.6% of peaks, costs 0.41 of a fixed headroom (method: model)",
		forecastSummary(api.Forecast{Demand: new(10.0), Bound: new(12.5), Coverage: new(0.956), CostRatio: new(0.41), Method: "model"}))
}

func TestStatusGivesTheCauseAndFixOfACondition(t *testing.T) {
	explanation := condition.ShortQuota.Explain("web")
	var table strings.Builder
	statusTable(&table, api.Status{Advice: []condition.Explanation{explanation}})
	assert.Contains(t, table.String(), "\nShort: "+explanation.Cause+"\n    fix: "+explanation.Fix+"\n")
}
