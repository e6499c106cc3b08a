package snapshot

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/scheduler"
)

func TestTheSourceNamesAreThoseOfADecision(t *testing.T) {
	decision, _ := scheduler.Decide(scheduler.Policy{NodeCount: 1, Floor: 1}, monday, scheduler.Inputs{
		Holds:    []scheduler.Hold{{ID: "a", NodeCount: 1, Interval: scheduler.Interval{End: monday.Add(time.Hour)}}},
		Readings: []scheduler.Reading{demand.ForecastReading{Known: true}.Proposal(config.Forecast{PerNode: 1})},
	}, scheduler.Memory{})
	var names []string
	for _, proposal := range decision.Proposals {
		names = append(names, proposal.Source)
	}
	assert.ElementsMatch(t, []string{SourceNodeCount, SourceFloor, SourceHolds, SourceForecast}, names)
}
