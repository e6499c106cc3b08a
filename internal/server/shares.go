package server

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/forewarm/forewarm/internal/api"
	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

// mostForeseen bounds the future starts that one answer looks at, each of which is a decision over all the holds.
const mostForeseen = 25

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
	holds := pool.Record.LiveHolds(c.now)
	i := slices.IndexFunc(holds, hasID(id))
	if i < 0 {
		return api.Hold{}, problem(http.StatusNotFound, "pool %s has no hold %s: it has expired, was released or was never made", c.pool, quote(id))
	}
	return newShares(pool, c.daemon).of(holds[i]), nil
}

func holdsOf(c *call, pool *snapshot.Pool) []api.Hold {
	shares, holds := newShares(pool, c.daemon), []api.Hold{}
	for _, hold := range pool.Record.LiveHolds(c.now) {
		holds = append(holds, shares.of(hold))
	}
	return holds
}

// shares divides a pool's cap and its warm placeholders among its holds, oldest first, so that no two count the same one.
type shares struct {
	pool  *snapshot.Pool
	blind string
	// queues is by the instant of the decision.
	queues map[time.Time]queue
}

type queue struct {
	decision scheduler.Decision
	// before is what the older holds want, by id.
	before map[string]int
	// unplaced is how much of each floor is met by pods that have no node. Pods that have one go to the older holds.
	unplaced map[string]int
}

func newShares(pool *snapshot.Pool, daemon snapshot.Daemon) shares {
	return shares{pool: pool, blind: blindness(pool, daemon), queues: map[time.Time]queue{}}
}

func (s shares) queueAt(at time.Time) queue {
	if known, found := s.queues[at]; found {
		return known
	}
	if at.After(s.pool.At) && len(s.queues) >= mostForeseen {
		return queue{}
	}
	q := queue{decision: s.pool.Decision, before: map[string]int{}, unplaced: map[string]int{}}
	if at.After(s.pool.At) {
		q.decision = s.pool.DecideAt(at)
	}
	sum, met := 0, map[string]int{}
	for _, hold := range s.pool.Record.Holds {
		if wanted, inForce := q.decision.HoldCounts[hold.ID]; inForce {
			q.before[hold.ID] = sum
			sum += wanted
			own, unplaced := max(0, hold.Floor-wanted), s.pool.UnplacedPods[hold.PodSelector]
			met[hold.PodSelector] += own
			placed := s.pool.Inputs.RealPods[hold.PodSelector] - unplaced
			q.unplaced[hold.ID] = max(0, min(own, unplaced, met[hold.PodSelector]-placed))
		}
	}
	s.queues[at] = q
	return q
}

func (s shares) of(stored store.Hold) api.Hold {
	hold, at := undecided(s.pool.Name, stored, s.blind), s.pool.At
	if s.pool.Frozen {
		hold.Message += " " + s.pool.Decision.Reason
		return hold
	}
	_, inForce := s.pool.Decision.HoldCounts[stored.ID]
	if from := stored.StartAt.Add(-s.pool.Config.Policy.LeadTime); from.After(at) {
		at, hold.State, hold.Warm = stored.StartAt, api.HoldScheduled, new(0)
		hold.Message = fmt.Sprintf("Starts to warm %d on %s.", hold.Wanted, from.In(zoneOf(s.pool.Config)).Format("Mon 2 Jan 15:04 MST"))
	}
	q := s.queueAt(at)
	wanted, decided := q.decision.HoldCounts[stored.ID]
	if !decided {
		return hold
	}
	before, ceiling := q.before[stored.ID], s.ceiling(q.decision)
	granted := max(0, min(wanted, ceiling.Count-before))
	if hold.Wanted, hold.Granted = wanted, &granted; granted < wanted {
		hold.Cap = &ceiling
	}
	if inForce && s.blind == "" {
		hold.Warm = new(max(0, min(granted, s.pool.Status.Warm-before)))
		hold.State, hold.Ready, hold.Message = progress(hold, q.unplaced[stored.ID])
	}
	if hold.State == api.HoldWarming && *hold.Warm < wanted {
		hold.Message = api.WithCauseOfShortage(hold.Message, s.pool.Status.Conditions)
	}
	if hold.Cap != nil {
		hold.Message += fmt.Sprintf(" Only %d granted: %s.", granted, explainCap(ceiling, before))
	}
	if _, counted := s.pool.Inputs.RealPods[stored.PodSelector]; stored.Floor > 0 && !counted {
		hold.Message += " Its real pods are not known." + cause(s.pool, snapshot.ConditionSourceFailing)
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

const placeholdersDisabled = "disableCapacityPreprovisionerDeployment"

func (s shares) ceiling(decision scheduler.Decision) scheduler.Cap {
	switch {
	case s.pool.Config.Spec.DisablePlaceholders:
		return scheduler.Cap{By: placeholdersDisabled}
	case decision.Cap != nil:
		return *decision.Cap
	default:
		return scheduler.Cap{By: "maxNodeCount", Count: decision.MaxCount}
	}
}

func explainCap(ceiling scheduler.Cap, before int) string {
	switch {
	case ceiling.By == "suspended":
		return "the pool is suspended"
	case ceiling.By == placeholdersDisabled:
		return "the pool has " + placeholdersDisabled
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
