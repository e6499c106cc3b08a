package demand

import (
	"time"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/scheduler"
)

// forecastSource turns a pool's forecast into a proposal.
type forecastSource struct {
	forecasts *Forecasts
	calendars *Calendars
}

func (s forecastSource) Watch(needs Needs) {
	var holidays []scheduler.Calendar
	if settings := needs.Pool.Forecast; settings != nil {
		for _, name := range settings.Holidays {
			if calendar := s.calendars.Get()[name]; calendar != nil {
				holidays = append(holidays, calendar)
			}
		}
	}
	s.forecasts.Set(needs.Pool, holidays)
}

func (s forecastSource) Read(needs Needs, now time.Time, into *Observations) {
	settings := needs.Pool.Forecast
	if settings == nil {
		return
	}
	into.Forecast = new(s.forecasts.Reading(needs.Pool.Name, now))
	reading := into.Forecast.Proposal(*settings)
	if _, known := into.Pods[""]; !known {
		reading.InUseKnown = false
	}
	into.propose(reading, settings.SubtractPods)
	into.fail(condition.ForecastFailing, "forecast", into.Forecast.Problem)
}
