package server

import (
	"time"

	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

// capPlaceholdersDisabled is the scheduler.Cap.By of a pool that has no placeholders.
const capPlaceholdersDisabled = "disableCapacityPreprovisionerDeployment"

// mostForeseen bounds the future starts that one holdShares looks at, each of which is a decision over all the holds.
const mostForeseen = 25

// Share is one hold's part of its pool.
type Share struct {
	// Wanted is what the hold asks for beyond its real pods, and Older what the older holds do.
	Wanted, Older int
	Granted, Warm int
	// Unplaced is how much of a floor is met by pods that have no node. Pods that have one go to the older holds.
	Unplaced int
	// Cap is set if Granted is less than Wanted.
	Cap *scheduler.Cap
}

// holdShares answers for the holds of one snapshot.
type holdShares struct {
	pool *snapshot.Pool
	// known is by the instant of the decision, and then by id.
	known map[time.Time]map[string]Share
}

// sharesOf decides nothing until it is asked.
func sharesOf(pool *snapshot.Pool) holdShares {
	return holdShares{pool: pool, known: map[time.Time]map[string]Share{}}
}

// Of gives a hold's share at an instant, which is the snapshot's or a later one. It reports false if that is not known.
func (s holdShares) Of(hold store.Hold, at time.Time) (Share, bool) {
	switch {
	case s.known[at] != nil:
	case !at.After(s.pool.At):
		s.known[at] = divide(s.pool, s.pool.Decision)
	case len(s.known) < mostForeseen:
		s.known[at] = divide(s.pool, s.pool.DecideAt(at))
	}
	share, decided := s.known[at][hold.ID]
	return share, decided
}

func divide(pool *snapshot.Pool, decision scheduler.Decision) map[string]Share {
	shares, ceiling := map[string]Share{}, ceilingOf(pool, decision)
	older, met := 0, map[string]int{}
	for _, hold := range pool.Record.Holds {
		wanted, inForce := decision.HoldCounts[hold.ID]
		if !inForce {
			continue
		}
		share := Share{Wanted: wanted, Older: older, Granted: max(0, min(wanted, ceiling.Count-older))}
		share.Warm = max(0, min(share.Granted, pool.Status.Warm-older))
		if share.Granted < wanted {
			share.Cap = &ceiling
		}
		own, unplaced := max(0, hold.Floor-wanted), pool.UnplacedPods[hold.PodSelector]
		met[hold.PodSelector] += own
		placed := pool.Inputs.RealPods[hold.PodSelector] - unplaced
		share.Unplaced = max(0, min(own, unplaced, met[hold.PodSelector]-placed))

		shares[hold.ID] = share
		older += wanted
	}
	return shares
}

func ceilingOf(pool *snapshot.Pool, decision scheduler.Decision) scheduler.Cap {
	switch {
	case pool.Config.Spec.DisablePlaceholders:
		return scheduler.Cap{By: capPlaceholdersDisabled}
	case decision.Cap != nil:
		return *decision.Cap
	default:
		return scheduler.Cap{By: "maxNodeCount", Count: decision.MaxCount}
	}
}
