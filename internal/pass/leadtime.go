package pass

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	leadMargin      = 1.2
	longestAutoLead = time.Hour
	// enoughSamples is how many nodes must have been measured to replace the default, or to lower the lead time.
	enoughSamples = 3
	// leadFallsEvery is the time between two falls, each of which goes half of the way.
	leadFallsEvery = 24 * time.Hour
)

// forecastLeads are the horizons, in minutes, that a forecast has under leadTime: auto. A new horizon means a new fit, so they are few.
var forecastLeads = []int{1, 2, 5, 10, 15, 20, 30, 45, 60}

func forecastLead(lead time.Duration) time.Duration {
	i, _ := slices.BinarySearch(forecastLeads, int(lead.Minutes()))
	return time.Duration(forecastLeads[min(i, len(forecastLeads)-1)]) * time.Minute
}

// leadFor covers a measured time with a margin, in whole minutes.
func leadFor(measured *provisioner.TimeToWarm) time.Duration {
	return time.Duration(max(1, math.Ceil(measured.Seconds*leadMargin/60))) * time.Minute
}

// autoLead is the later of this replica's and the stored one. It is zero until there is one, and for a fixed leadTime.
func autoLead(state State, in Input) store.LeadTime {
	switch {
	case !in.Definition.Config.AutoLeadTime:
		return store.LeadTime{}
	case in.Stored.LeadTime.Since.After(state.lead.Since):
		return in.Stored.LeadTime
	}
	return state.lead
}

// followTimeToWarm moves an automatic lead time, and warns of one that cannot move far enough.
func (s *Pass) followTimeToWarm() {
	measured, lead := s.pool.Status.TimeToWarm, s.pool.Config.Policy.LeadTime
	if measured == nil || s.pool.Frozen {
		return
	}
	if s.pool.Config.AutoLeadTime {
		s.moveLead(min(leadFor(measured), longestAutoLead), measured.Samples >= enoughSamples)
		lead = longestAutoLead
	}
	if measured.Seconds > lead.Seconds() {
		s.raise(condition.LeadTimeTooShort, fmt.Sprintf("New nodes take %s to be warm, but leadTime is %s. Set leadTime: %.0fm.",
			time.Duration(math.Ceil(measured.Seconds))*time.Second, lead, leadFor(measured).Minutes()))
	}
}

func (s *Pass) moveLead(want time.Duration, enough bool) {
	lead, first := s.pool.Config.Policy.LeadTime, s.state.lead.Seconds == 0
	switch fallsAt := s.state.lead.Since.Add(leadFallsEvery); {
	case !enough && (first || want < lead), !first && want == lead:
		return
	case first || want > lead:
	case fallsAt.After(s.Now):
		s.wakeAt(fallsAt)
		return
	default:
		want = ((lead + want) / 2).Truncate(time.Minute)
	}
	if want < lead && s.isWarmingAhead(want) {
		s.wakeIn(time.Minute)
		return
	}
	// Since must grow even if the clock has not, because the later of two values counts.
	since := s.Now.UTC()
	if !since.After(s.state.lead.Since) {
		since = s.state.lead.Since.Add(time.Nanosecond)
	}
	s.state.lead = store.LeadTime{Seconds: int(want.Seconds()), Since: since}
	s.wakeIn(0)
}

// isWarmingAhead reports whether a shorter lead time would give back nodes that were bought for a need still to come.
func (s *Pass) isWarmingAhead(shorter time.Duration) bool {
	policy := s.pool.Config.Policy
	policy.LeadTime = shorter
	decision, _ := scheduler.Decide(policy, s.Now, s.pool.Inputs, s.pool.Memory)
	return decision.Count < s.pool.Decision.Count
}
