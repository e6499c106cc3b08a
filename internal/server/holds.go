package server

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
)

const (
	mostHolds       = 1000
	longestReason   = 256
	longestSelector = 1024
	farthestStart   = 366 * day
)

// holdID is as long as Airflow's run ids can be.
var holdID = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9:+_.@=~-]{0,249}$`)

func (s *server) putHold(c *call) (api.Hold, error) {
	request, err := decodeStrictly[api.HoldRequest](c.body)
	if err != nil {
		return api.Hold{}, err
	}
	inPath := c.request.PathValue("id")
	if inPath != "" && request.ID != "" && request.ID != inPath {
		return api.Hold{}, invalid("the id is %s in the path but %s in the body", quote(inPath), quote(request.ID))
	}
	request.ID = cmp.Or(inPath, request.ID, strings.ToLower(rand.Text()[:12]))
	hold, err := holdFrom(request, c.name, c.daemon.Config.MaxHoldTTL, c.now)
	if err != nil {
		return api.Hold{}, err
	}
	c.audit(slog.String("hold", hold.ID), slog.Int("nodeCount", hold.NodeCount), slog.Int("floor", hold.Floor), slog.Time("expiresAt", hold.ExpiresAt))

	var renewed bool
	replaceRefusal := s.authorize(c, updateHold, c.pool)
	err = s.change(c, c.pool, func(record *store.Record) (err error) {
		renewed, err = addHold(c, c.pool, record, hold, replaceRefusal)
		return err
	})
	if err != nil {
		return api.Hold{}, err
	}
	if renewed {
		c.status = http.StatusOK
	}
	answer := undecided(c.pool, hold, "")
	if pool := s.refreshed(c, c.pool); pool != nil {
		answer = holdOf(c, pool, sharesOf(pool), hold)
	}
	answer.Warnings = s.frozenWarnings(c.pool)
	return answer, nil
}

func holdFrom(request api.HoldRequest, by string, maxTTL time.Duration, now time.Time) (store.Hold, error) {
	hold := store.Hold{
		ID: request.ID, NodeCount: ptr.Deref(request.NodeCount, 0), Floor: ptr.Deref(request.Floor, 0), NoRefill: !ptr.Deref(request.Refill, true),
		Reason: request.Reason, AcceptedAt: now, By: by,
	}
	switch {
	case !holdID.MatchString(request.ID):
		return hold, invalid("the id %s must be up to 250 letters, digits and :+_.@=~- and start with a letter or digit", quote(request.ID))
	case len(request.Reason) > longestReason:
		return hold, invalid("the reason has %d bytes; the most is %d", len(request.Reason), longestReason)
	case request.NodeCount != nil && request.Floor != nil:
		return hold, invalid("a hold has a nodeCount or a floor, not both")
	case request.NodeCount == nil && request.Floor == nil:
		return hold, invalid("a hold needs a nodeCount or a floor")
	case request.NodeCount != nil && (request.PodSelector != "" || hold.NoRefill):
		return hold, invalid("podSelector and refill apply to a floor; a nodeCount is spare, whatever runs")
	case len(request.PodSelector) > longestSelector:
		return hold, invalid("the podSelector has %d bytes; the most is %d", len(request.PodSelector), longestSelector)
	}
	selector, err := labels.Parse(request.PodSelector)
	if err != nil {
		return hold, invalid(`the podSelector %s is not a label selector: write it as for kubectl -l, such as "app=shop"`, quote(request.PodSelector))
	}
	// Holds that mean the same pods must have the same text, or those pods would count twice.
	hold.PodSelector = selector.String()
	err = cmp.Or(checkCount("nodeCount", hold.NodeCount), checkCount("floor", hold.Floor), readLifetime(request, &hold, maxTTL, now))
	return hold, err
}

func checkCount(field string, count int) error {
	if count < 0 || count > store.MaxHoldCount {
		return invalid("%s is %d; it must be from 0 to %d", field, count, store.MaxHoldCount)
	}
	return nil
}

func readLifetime(request api.HoldRequest, hold *store.Hold, maxTTL time.Duration, now time.Time) error {
	if request.TTL == "" {
		return invalid(`a hold needs a ttl, such as "1h"`)
	}
	ttl, err := parseLength("ttl", request.TTL)
	if err != nil {
		return err
	}
	if ttl > maxTTL {
		return invalid("the ttl %s is longer than maxHoldTTL, which is %s", quote(request.TTL), model.Duration(maxTTL))
	}
	if request.StartAt == "" {
		hold.ExpiresAt = now.Add(ttl)
		return nil
	}
	if hold.StartAt, err = parseStart(request.StartAt, now); err != nil {
		return err
	}
	switch hold.ExpiresAt = hold.StartAt.Add(ttl); {
	case hold.StartAt.After(now.Add(farthestStart)):
		return invalid("startAt is more than a year ahead")
	case !hold.ExpiresAt.After(now):
		return invalid("the hold would already be over: its ttl counts from startAt, and it is now %s", now.Format(time.RFC3339))
	}
	return nil
}

func parseStart(text string, now time.Time) (time.Time, error) {
	if !strings.HasPrefix(text, "+") {
		return parseInstant("startAt", text)
	}
	delay, err := parseLength("startAt", text)
	return now.Add(delay), err
}

// addHold keeps a renewed hold in its place. A replaceRefusal is why the caller may only add one.
func addHold(c *call, pool string, record *store.Record, hold store.Hold, replaceRefusal error) (renewed bool, err error) {
	defined := c.define(pool, *record)
	switch {
	case defined.State == definition.Removed:
		return false, problem(http.StatusNotFound, "there is no pool %s: it has left the file, and takes no new holds", pool)
	case !defined.Defined():
		return false, noSuchPool(pool)
	}
	wholeNodes := defined.Config.Spec.Backend.Traits().WholeNodes
	namesRealPods := wholeNodes || defined.Config.PodSelector != nil || defined.Config.Workload != nil
	if hold.PodSelector != "" && wholeNodes {
		return false, invalid("a floor of pool %s counts the busy nodes of its NodePool: remove the podSelector", pool)
	}
	if hold.Floor > 0 && hold.PodSelector == "" && !namesRealPods {
		return false, invalid("a floor counts real pods, and pool %s has no podSelector or workload: add a podSelector to the hold", pool)
	}
	if i := slices.IndexFunc(record.Holds, hasID(hold.ID)); i >= 0 {
		if replaceRefusal != nil {
			return false, replaceRefusal
		}
		record.Holds[i] = hold
		return true, nil
	}
	if len(record.Holds) >= mostHolds {
		return false, problem(http.StatusConflict, "pool %s has %d holds, which is the most; release some first", pool, mostHolds)
	}
	record.Holds = append(record.Holds, hold)
	return false, nil
}

func hasID(id string) func(store.Hold) bool {
	return func(hold store.Hold) bool { return hold.ID == id }
}

func dropHold(record *store.Record, id string) (released bool) {
	before := len(record.Holds)
	record.Holds = slices.DeleteFunc(record.Holds, hasID(id))
	return len(record.Holds) < before
}

// releaseHold succeeds if there is no such hold, so that neither a retry nor a late clean-up fails a pipeline.
func (s *server) releaseHold(c *call) (api.Release, error) {
	id := c.request.PathValue("id")
	c.audit(slog.String("hold", shorten(id, 256)))
	var released bool
	err := s.change(c, c.pool, func(record *store.Record) error {
		if released = dropHold(record, id); !released && !c.define(c.pool, *record).Exists() {
			return noSuchPool(c.pool)
		}
		return nil
	})
	if err != nil {
		return api.Release{}, err
	}
	s.refreshed(c, c.pool)
	return api.Release{Pool: c.pool, ID: id, Released: released, Warnings: s.frozenWarnings(c.pool)}, nil
}
