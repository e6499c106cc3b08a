package server

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

func (s *server) listHolds(c *call, pool *snapshot.Pool) (api.HoldList, error) {
	return api.HoldList{Holds: holdsOf(c, pool)}, nil
}

// getHold confirms the answers on which a pipeline acts. The hold may have just been made or raised through another replica.
func (s *server) getHold(c *call) (api.Hold, error) {
	hold, err := findHold(c, s.snapshotOf)
	if err == nil && (hold.State == api.HoldScheduled || hold.State == api.HoldWarming) {
		return hold, nil
	}
	return findHold(c, s.catchUp)
}

func findHold(c *call, snapshotOf func(*call) (*snapshot.Pool, error)) (api.Hold, error) {
	pool, err := snapshotOf(c)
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
	share, decided := shares(stored, at)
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
	return api.Hold{
		Pool: pool, ID: stored.ID, NodeCount: stored.NodeCount, Floor: stored.Floor, PodSelector: stored.PodSelector, Refill: !stored.NoRefill,
		StartAt: stored.StartAt, ExpiresAt: stored.ExpiresAt, Reason: stored.Reason, AcceptedAt: stored.AcceptedAt, By: stored.By,
		State: api.HoldUnknown, Wanted: stored.NodeCount + stored.Floor, Message: "Stored, but " + cmp.Or(why, "the pool's count has not been decided yet") + ".",
	}
}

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

// holdShares gives a hold's share at an instant, which is the snapshot's or a later one. It reports false if that is not known.
type holdShares func(hold store.Hold, at time.Time) (Share, bool)

// sharesOf decides nothing until it is asked, and then once for each instant.
func sharesOf(pool *snapshot.Pool) holdShares {
	known := map[time.Time]map[string]Share{}
	return func(hold store.Hold, at time.Time) (Share, bool) {
		switch {
		case known[at] != nil:
		case !at.After(pool.At):
			known[at] = divide(pool, pool.Decision)
		case len(known) < mostForeseen:
			known[at] = divide(pool, pool.DecideAt(at))
		}
		share, decided := known[at][hold.ID]
		return share, decided
	}
}

func divide(pool *snapshot.Pool, decision scheduler.Decision) map[string]Share {
	shares, ceiling := map[string]Share{}, ptr.Deref(decision.Cap, scheduler.Cap{By: "maxNodeCount", Count: decision.MaxCount})
	if pool.Config.Spec.DisablePlaceholders {
		ceiling = scheduler.Cap{By: capPlaceholdersDisabled}
	}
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
