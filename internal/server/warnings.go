package server

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/store"
)

// longestCause bounds a condition's text inside another message.
const longestCause = 600

// freezing has the conditions that come with a frozen pool.
var freezing = []string{condition.RecordUnreadable.Type, condition.Removed.Type, condition.Invalid.Type, condition.WorkloadMissing.Type}

// frozenWarnings has one warning if the pool is frozen, and otherwise none.
func (s *server) frozenWarnings(name string) []string {
	pool := s.Board.Pool(name)
	if pool == nil || !pool.Frozen {
		return nil
	}
	return []string{strings.TrimSuffix(fmt.Sprintf("pool %s is frozen, so its count cannot rise. %s", name, whyFrozen(pool)), ".")}
}

func whyFrozen(pool *snapshot.Pool) string {
	why := pool.Decision.Reason
	for _, conditionType := range freezing {
		why += cause(pool, conditionType)
	}
	return why
}

// cause is a condition as text to end a message with. It is empty if the pool does not have it.
func cause(pool *snapshot.Pool, conditionType string) string {
	raised := meta.FindStatusCondition(pool.Status.Conditions, conditionType)
	if raised == nil {
		return ""
	}
	return fmt.Sprintf(" %s: %s", conditionType, shorten(strings.ReplaceAll(raised.Message, "\n", "; "), longestCause))
}

// sharedPodsWarnings names an earlier floor that does not refill. It still counts its finished pods, which hide those of this hold.
func sharedPodsWarnings(c *call, record *store.Record, hold store.Hold) []string {
	if hold.Floor == 0 {
		return nil
	}
	lead := record.LeadTime.For(c.define(c.pool, *record).Config)
	earlier := record.Holds[:slices.IndexFunc(record.Holds, hasID(hold.ID))]
	i := slices.IndexFunc(earlier, func(other store.Hold) bool {
		together := other.ExpiresAt.After(hold.StartAt.Add(-lead)) && hold.ExpiresAt.After(other.StartAt.Add(-lead))
		return together && other.Floor > 0 && other.NoRefill && other.PodSelector == hold.PodSelector
	})
	if i < 0 {
		return nil
	}
	return []string{fmt.Sprintf("hold %q does not refill and counts the same pods, so this batch may be paid for twice: "+
		"release that hold, or use another selector", earlier[i].ID)}
}
