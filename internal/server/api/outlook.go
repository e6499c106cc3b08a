package api

import (
	"time"

	"github.com/forewarm/forewarm/scheduler"
)

// Plan is what a pool's schedule alone asks for.
type Plan struct {
	Pool     string           `json:"pool"`
	Timezone string           `json:"timezone"`
	From     time.Time        `json:"from"`
	Until    time.Time        `json:"until" doc:"Earlier than was asked if there were too many steps."`
	Steps    []scheduler.Step `json:"steps"`
	// MissingCalendars is left out when every calendar has loaded.
	MissingCalendars []string `json:"missingCalendars,omitempty" doc:"Calendars whose ics has not loaded. Only their dates and holidays count."`
}

// History is a pool's last day, as far as this replica saw it, and its next.
type History struct {
	Pool     string          `json:"pool"`
	Timezone string          `json:"timezone"`
	Time     time.Time       `json:"time"`
	Past     []Sample        `json:"past" doc:"Each holds until the next. The first may be more than a day old."`
	Ahead    []Change        `json:"ahead" doc:"The count now and at each change, if every source keeps its answer."`
	Outlook  []ForecastPoint `json:"outlook" doc:"The live forecast for the lead time, and then a sketch from earlier days. Empty without a forecast."`
	Estimate []Change        `json:"estimate,omitempty" doc:"As ahead, but with demand that follows the outlook. Left out unless a forecast acts on the pool."`
	PerNode  *float64        `json:"perNode,omitempty" doc:"The demand that one placeholder's worth serves."`
}

// Sample is a pool at one instant. A figure that was not known is null.
type Sample struct {
	At     time.Time `json:"at"`
	Wanted *float32  `json:"wanted"`
	Warm   *float32  `json:"warm"`
	Demand *float32  `json:"demand"`
	Bound  *float32  `json:"bound"`
}

// ForecastPoint is the forecast for one instant ahead.
type ForecastPoint struct {
	At     time.Time `json:"at"`
	Demand *float64  `json:"demand" doc:"The highest demand expected until the next point."`
	Bound  *float64  `json:"bound" doc:"What demand should stay under until a lead time later."`
}

// Forecast is a pool's demand and what is foreseen for its lead time. A figure that is not known is null.
type Forecast struct {
	Demand   *float64 `json:"demand"`
	Bound    *float64 `json:"bound" doc:"What demand stays under during the lead time, at the quantile."`
	Replicas *int     `json:"replicas" doc:"The bound in placeholders' worth, after the forecast's scale-down delay and before any cap."`

	At          time.Time        `json:"at,omitzero"`
	Health      scheduler.Health `json:"health" enum:"ok,unknown,stale"`
	Problem     string           `json:"problem,omitempty"`
	PerNode     float64          `json:"perNode"`
	Quantile    float64          `json:"quantile"`
	ObserveOnly bool             `json:"observeOnly,omitempty"`
	Method      string           `json:"method,omitempty" doc:"model, or fixed while a fixed headroom stands in."`
	Coverage    *float64         `json:"coverage,omitempty" doc:"The share of the time in which demand stayed under the bound."`
	CostRatio   *float64         `json:"costRatio,omitempty"`
}
