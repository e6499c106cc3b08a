package server

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

func (s *server) listHolds(c *call) (api.HoldList, error) {
	pool, err := s.snapshotOf(c)
	if err != nil {
		return api.HoldList{}, err
	}
	return api.HoldList{Holds: holdsOf(c, pool)}, nil
}

// getHold confirms the answers on which a pipeline acts. The hold may have just been made or raised through another replica.
func (s *server) getHold(c *call) (api.Hold, error) {
	hold, err := s.findHold(c)
	if err == nil && (hold.State == api.HoldScheduled || hold.State == api.HoldWarming) {
		return hold, nil
	}
	if err := s.catchUp(c); err != nil {
		return api.Hold{}, err
	}
	return s.findHold(c)
}

func (s *server) findHold(c *call) (api.Hold, error) {
	pool, err := s.snapshotOf(c)
	if err != nil {
		return api.Hold{}, err
	}
	id := c.request.PathValue("id")
	live := pool.Record.LiveHolds(c.now)
	i := slices.IndexFunc(live, hasID(id))
	if i < 0 {
		return api.Hold{}, problem(http.StatusNotFound, "pool %s has no hold %s: it has expired, was released or was never made", c.pool, quote(id))
	}
	return holdOf(c, pool, sharesOf(pool), live[i]), nil
}

func holdsOf(c *call, pool *snapshot.Pool) []api.Hold {
	shares, shown := sharesOf(pool), []api.Hold{}
	for _, hold := range pool.Record.LiveHolds(c.now) {
		shown = append(shown, holdOf(c, pool, shares, hold))
	}
	return shown
}

// holdOf puts a hold's share into words.
func holdOf(c *call, pool *snapshot.Pool, shares holdShares, stored store.Hold) api.Hold {
	unknown := whyWarmIsUnknown(pool, c.daemon)
	hold, at := undecided(pool.Name, stored, unknown), pool.At
	if pool.Frozen {
		hold.Message += " " + pool.Decision.Reason
		return hold
	}
	_, inForce := pool.Decision.HoldCounts[stored.ID]
	if from := stored.StartAt.Add(-pool.Config.Policy.LeadTime); from.After(at) {
		at, hold.State, hold.Warm = stored.StartAt, api.HoldScheduled, new(0)
		hold.Message = fmt.Sprintf("Starts to warm %d on %s.", hold.Wanted, from.In(zoneOf(pool.Config)).Format("Mon 2 Jan 15:04 MST"))
	}
	share, decided := shares.Of(stored, at)
	if !decided {
		return hold
	}
	hold.Wanted, hold.Granted, hold.Cap = share.Wanted, &share.Granted, share.Cap
	if inForce && unknown == "" {
		hold.Warm = &share.Warm
		hold.State, hold.Ready, hold.Message = progress(hold, share.Unplaced)
	}
	if hold.State == api.HoldWarming && share.Warm < share.Wanted {
		hold.Message = api.WithCauseOfShortage(hold.Message, pool.Status.Conditions)
	}
	if share.Cap != nil {
		hold.Message += fmt.Sprintf(" Only %d granted: %s.", share.Granted, explainCap(*share.Cap, share.Older))
	}
	if _, counted := pool.Inputs.RealPods[stored.PodSelector]; stored.Floor > 0 && !counted {
		hold.Message += " Its real pods are not known." + cause(pool, condition.SourceFailing.Type)
	}
	return hold
}

func progress(hold api.Hold, unplaced int) (state api.HoldState, ready bool, message string) {
	message = fmt.Sprintf("%d of %d warm.", *hold.Warm, hold.Wanted)
	if met := hold.NodeCount + hold.Floor - hold.Wanted; met > 0 {
		message += fmt.Sprintf(" Real pods meet %d of the floor of %d.", met, hold.Floor)
	}
	if unplaced > 0 {
		message += fmt.Sprintf(" No node yet for %d of those.", unplaced)
	}
	switch {
	case hold.Cap != nil:
		return api.HoldCapped, false, message
	case *hold.Warm < hold.Wanted || unplaced > 0:
		return api.HoldWarming, false, message
	default:
		return api.HoldReady, true, message
	}
}

func explainCap(ceiling scheduler.Cap, before int) string {
	switch {
	case ceiling.By == "suspended":
		return "the pool is suspended"
	case ceiling.By == capPlaceholdersDisabled:
		return "the pool has " + capPlaceholdersDisabled
	case before > 0:
		return fmt.Sprintf("the pool is capped at %d by %s, and older holds want %d", ceiling.Count, ceiling.By, before)
	default:
		return fmt.Sprintf("the pool is capped at %d by %s", ceiling.Count, ceiling.By)
	}
}

// undecided is a hold of which only the stored part is known.
func undecided(pool string, stored store.Hold, why string) api.Hold {
	if why == "" {
		why = "the pool's count has not been decided yet"
	}
	return api.Hold{
		Pool: pool, ID: stored.ID, NodeCount: stored.NodeCount, Floor: stored.Floor, PodSelector: stored.PodSelector, Refill: !stored.NoRefill,
		StartAt: stored.StartAt, ExpiresAt: stored.ExpiresAt, Reason: stored.Reason, AcceptedAt: stored.AcceptedAt, By: stored.By,
		State: api.HoldUnknown, Wanted: stored.NodeCount + stored.Floor, Message: "Stored, but " + why + ".",
	}
}
