package server

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/scheduler"
)

// getForecast fails rather than answer zero, which KEDA would scale the workload down to.
func (s *server) getForecast(c *call) (*api.Forecast, error) {
	pool, err := s.snapshotOf(c)
	if err != nil {
		return nil, err
	}
	switch forecast := forecastOf(pool); {
	case pool.Frozen:
		return nil, problem(http.StatusServiceUnavailable, "pool %s is frozen: %s", pool.Name, pool.Decision.Reason)
	case forecast == nil:
		return nil, problem(http.StatusNotFound, "pool %s has no forecast", pool.Name)
	case forecast.Replicas == nil:
		return nil, problem(http.StatusServiceUnavailable, "the forecast of pool %s is %s: %s",
			pool.Name, forecast.Health, cmp.Or(forecast.Problem, "it has not loaded yet"))
	default:
		return forecast, nil
	}
}

func forecastOf(pool *snapshot.Pool) *api.Forecast {
	settings, reading := pool.Config.Forecast, pool.Forecast
	i := slices.IndexFunc(pool.Decision.Proposals, func(p scheduler.Proposal) bool { return p.Source == snapshot.SourceForecast })
	if settings == nil || reading == nil || i < 0 {
		return nil
	}
	proposal := pool.Decision.Proposals[i]
	forecast := &api.Forecast{
		At: reading.At.UTC(), Health: proposal.Health, Problem: textOf(reading.Problem),
		PerNode: settings.PerNode, Quantile: settings.Quantile, ObserveOnly: settings.ObserveOnly,
		Method: reading.Method, Coverage: reading.Coverage, CostRatio: reading.CostRatio,
	}
	switch {
	case proposal.Health == scheduler.HealthStale:
	case !reading.At.IsZero():
		forecast.Demand, forecast.Bound = finite(reading.Demand), finite(reading.Bound)
		forecast.Replicas = new(max(proposal.Total, demand.NodesFor(reading.HeldBound, settings.PerNode)))
	case proposal.Total > 0: // remembered from before a restart
		forecast.Replicas = &proposal.Total
	}
	return forecast
}

func outlookOf(pool *snapshot.Pool) []api.ForecastPoint {
	outlook := []api.ForecastPoint{}
	for _, point := range pool.Outlook() {
		outlook = append(outlook, api.ForecastPoint{At: point.At.UTC(), Demand: finite(point.Demand), Bound: finite(point.Bound)})
	}
	return outlook
}

func estimateOf(pool *snapshot.Pool, present api.Change) []api.Change {
	changes, acts := pool.Estimate(mostChanges)
	if !acts {
		return nil
	}
	estimate := []api.Change{present}
	for _, change := range changes {
		estimate = append(estimate, api.Change{At: change.At.UTC(), Wanted: change.Count, Reason: change.Reason})
	}
	return estimate
}
