package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
)

const (
	poolKey      = "forewarm_pool"
	nodeCountKey = "forewarm_node_count"
	ttlKey       = "forewarm_ttl"

	// alertTTL outlasts Alertmanager's default repeat_interval of 4 hours, and ends a hold whose resolution was lost.
	alertTTL     = 5 * time.Hour
	mostRefusals = 20
	poolsAtOnce  = 8

	// Alertmanager sends a whole group at once, at about 1 KB an alert, and does not retry a 413.
	maxNotificationBytes = 16 << 20
	mostAlerts           = 50_000
)

// order is what one alert asks of its pool: a hold, or the end of one.
type order struct {
	alert    string
	resolved bool
	hold     store.Hold
	refusal  error
}

func (o order) accepted() bool { return o.refusal == nil }

// notify acts on the good alerts of a notification even if it has bad ones.
func (s *server) notify(c *call) (api.Receipt, error) {
	if count := gjson.GetBytes(c.body, "alerts.#").Int(); count > mostAlerts {
		return api.Receipt{}, problem(http.StatusRequestEntityTooLarge, "the notification has %d alerts; the most is %d", count, mostAlerts)
	}
	notification, err := decode[api.Notification](c.body)
	if err != nil {
		return api.Receipt{}, err
	}
	if notification.Alerts == nil {
		return api.Receipt{}, problem(http.StatusBadRequest, "the body has no list of alerts, as Alertmanager's webhook sends")
	}
	if notification.TruncatedAlerts > 0 {
		s.Log.Warn("Alertmanager left alerts out; set max_alerts to 0", "alerts", notification.TruncatedAlerts)
	}
	receipt, orders := api.Receipt{Refused: []string{}}, map[string][]order{}
	for _, alert := range notification.Alerts {
		if pool := setting(alert, poolKey); pool != "" {
			orders[pool] = append(orders[pool], orderOf(alert, c.name, c.daemon.Config.MaxHoldTTL, c.now))
		} else {
			receipt.Ignored++
		}
	}
	if len(orders) == 0 {
		return receipt, s.authorize(c, createHold, "")
	}

	var group errgroup.Group
	group.SetLimit(poolsAtOnce)
	for pool, ofPool := range orders {
		group.Go(func() error {
			s.carryOut(c, pool, ofPool)
			return nil
		})
	}
	_ = group.Wait() // each order has its own error
	for _, pool := range slices.Sorted(maps.Keys(orders)) {
		if len(receipt.Warnings) < mostRefusals && slices.ContainsFunc(orders[pool], order.accepted) {
			receipt.Warnings = append(receipt.Warnings, s.frozenWarnings(pool)...)
		}
	}
	return tally(c, receipt, orders)
}

// setting takes a label before an annotation.
func setting(alert api.Alert, key string) string {
	return cmp.Or(strings.TrimSpace(alert.Labels[key]), strings.TrimSpace(alert.Annotations[key]))
}

func orderOf(alert api.Alert, by string, maxTTL time.Duration, now time.Time) order {
	id := "alertmanager:" + alert.Fingerprint
	if alert.Fingerprint == "" || !holdID.MatchString(id) {
		id = "alertmanager:" + model.Fingerprint(model.LabelsToSignature(alert.Labels)).String()
	}
	o := order{alert: "alert " + quote(alert.Labels[model.AlertNameLabel]), hold: store.Hold{ID: id}}
	// A template writes a query's value as 2.5 or 1e+01.
	count, err := strconv.ParseFloat(setting(alert, nodeCountKey), 64)
	switch {
	case alert.Status == string(model.AlertResolved):
		o.resolved = true
	case alert.Status != string(model.AlertFiring):
		o.refusal = invalid("its status is %s, not firing or resolved", quote(alert.Status))
	case err != nil || !(count >= 0 && count <= store.MaxHoldCount):
		o.refusal = invalid("its %s is %s; it must be a number from 0 to %d", nodeCountKey, quote(setting(alert, nodeCountKey)), store.MaxHoldCount)
	default:
		o.hold, o.refusal = holdFrom(api.HoldRequest{
			ID: id, NodeCount: new(int(math.Ceil(count))), TTL: cmp.Or(setting(alert, ttlKey), min(alertTTL, maxTTL).String()),
			Reason: shorten(strings.TrimSuffix(o.alert+": "+alert.Annotations["summary"], ": "), longestReason),
		}, by, maxTTL, now)
	}
	return o
}

// carryOut stores one pool's orders as one change, and notes the refusal of each.
func (s *server) carryOut(c *call, pool string, orders []order) {
	for i := range orders {
		need := createHold
		if orders[i].resolved {
			need = deleteHold
		}
		switch {
		case !config.ValidPoolName(pool):
			orders[i].refusal = badPoolName(pool)
		case c.ctx.Err() != nil:
			orders[i].refusal = problem(http.StatusServiceUnavailable, "time ran out before pool %s was reached", pool)
		default:
			orders[i].refusal = cmp.Or(s.authorize(c, need, pool), orders[i].refusal)
		}
	}
	if !slices.ContainsFunc(orders, order.accepted) {
		return
	}
	// If the orders do not all fit, the new holds are refused, and then the renewals too. Resolutions always fit.
	stored, err := s.storeOrders(c, pool, orders, true, true)
	if errors.Is(err, store.ErrTooLarge) {
		stored, err = s.storeOrders(c, pool, orders, false, true)
	}
	if errors.Is(err, store.ErrTooLarge) {
		stored, err = s.storeOrders(c, pool, orders, false, false)
	}
	if err != nil {
		for i := range orders {
			orders[i].refusal = cmp.Or(orders[i].refusal, err)
		}
		return
	}
	copy(orders, stored)
	s.refreshed(c, pool)
}

// storeOrders applies the resolutions first, since they make room, and returns the orders with their refusals.
func (s *server) storeOrders(c *call, pool string, orders []order, add, renew bool) ([]order, error) {
	replaceRefusal := s.authorize(c, updateHold, pool)
	asked, stored := slices.Clone(orders), []order(nil)
	err := s.change(c, pool, func(record *store.Record) error {
		stored = slices.Clone(asked)
		for _, o := range stored {
			if o.accepted() && o.resolved {
				dropHold(record, o.hold.ID)
			}
		}
		for i, o := range stored {
			switch {
			case !o.accepted() || o.resolved:
			case !renew || !add && !slices.ContainsFunc(record.Holds, hasID(o.hold.ID)):
				stored[i].refusal = store.ErrTooLarge
			default:
				_, stored[i].refusal = addHold(c, pool, record, o.hold, replaceRefusal)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return stored, nil
}

// tally fails with a 5xx if a retry can help. Otherwise it fails only if nothing was done, because Alertmanager
// does not send the resolution of a notification that it has never delivered.
func tally(c *call, receipt api.Receipt, orders map[string][]order) (api.Receipt, error) {
	var worst *api.Problem
	pools := slices.Sorted(maps.Keys(orders))
	for _, pool := range pools {
		for _, o := range orders[pool] {
			switch {
			case o.refusal == nil && o.resolved:
				receipt.Released++
			case o.refusal == nil:
				receipt.Held++
			default:
				refusal := asProblem(o.refusal)
				refusal = problem(refusal.Status, "%s: %s", o.alert, refusal.Detail)
				if len(receipt.Refused) < mostRefusals {
					receipt.Refused = append(receipt.Refused, refusal.Detail)
				}
				if worst == nil || refusal.Status >= http.StatusInternalServerError {
					worst = refusal
				}
			}
		}
	}
	c.audit(slog.String("pools", shorten(strings.Join(pools, ","), 500)), slog.Int("held", receipt.Held), slog.Int("released", receipt.Released))
	if worst == nil {
		return receipt, nil
	}
	if worst.Status >= http.StatusInternalServerError || receipt.Held+receipt.Released == 0 {
		return receipt, worst
	}
	c.audit(slog.String("refused", fmt.Sprint(receipt.Refused)))
	return receipt, nil
}
