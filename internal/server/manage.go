package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
)

func (s *server) reset(c *call) (api.Outcome, error) {
	fields := c.query["field"]
	c.audit(slog.String("fields", shorten(strings.Join(fields, ","), 500)))
	var dropped store.Overrides
	r, err := s.revise(c, func(r *revision) error {
		if !r.was.Exists() {
			return noSuchPool(c.pool)
		}
		for _, field := range fields {
			if !slices.ContainsFunc(r.before, under(field)) {
				return problem(http.StatusNotFound, "pool %s has no override of %s; it has %s", c.pool, quote(field), overriddenFields(r.before))
			}
		}
		dropped, r.record.Overrides = nil, nil
		for _, override := range r.before {
			if len(fields) == 0 || slices.ContainsFunc(fields, func(field string) bool { return under(field)(override) }) {
				dropped = append(dropped, override)
			} else {
				r.record.Overrides = append(r.record.Overrides, override)
			}
		}
		return nil
	})
	if err != nil {
		return api.Outcome{}, err
	}
	return s.outcome(c, fmt.Sprintf("Pool %s is reset. Overrides dropped: %s.", c.pool, overriddenFields(dropped)), r.warnings), nil
}

func overriddenFields(overrides store.Overrides) string {
	if len(overrides) == 0 {
		return "none"
	}
	var fields []string
	for _, override := range overrides {
		fields = append(fields, override.Field())
	}
	slices.Sort(fields)
	return shorten(strings.Join(slices.Compact(fields), ", "), 500)
}

func suspension(on bool, message string) handler {
	return by(func(s *server, c *call) (api.Outcome, error) {
		return s.flip(c, "suspended", on, func(pool config.Pool) bool { return pool.Policy.Suspended }, message)
	})
}

func (s *server) setBreaker(c *call) (api.Outcome, error) {
	request, err := decodeStrictly[api.BreakerRequest](c.body)
	if err != nil {
		return api.Outcome{}, err
	}
	if request.Enabled == nil {
		return api.Outcome{}, invalid("enabled must be true or false")
	}
	c.audit(slog.Bool("enabled", *request.Enabled))
	message := "The circuit breaker of pool %s is closed"
	if *request.Enabled {
		message = "The circuit breaker of pool %s is open"
	}
	outcome, err := s.flip(c, "circuitBreakerEnabled", *request.Enabled, func(pool config.Pool) bool { return pool.Spec.Cache.BreakerOpen }, message)
	if !*request.Enabled && outcome.Status != nil && outcome.Status.Breaker.Automatic {
		outcome.Message = fmt.Sprintf("The circuit breaker of pool %s is not held open by hand.", c.pool)
		outcome.Warnings = append(outcome.Warnings, "autoCircuitBreaker keeps it open until the image cache recovers")
	}
	return outcome, err
}

// flip sets a switch. Turning it off for good leaves no override, unless the file has it on.
func (s *server) flip(c *call, field string, on bool, isOn func(config.Pool) bool, message string) (api.Outcome, error) {
	expiresAt, err := expiry(c)
	if err != nil {
		return api.Outcome{}, err
	}
	value := json.RawMessage(strconv.FormatBool(on))
	if !on && expiresAt.IsZero() && !isOn(c.define(c.pool, store.Record{}).Config) {
		value = json.RawMessage("null")
	}
	r, err := s.revise(c, func(r *revision) error {
		if !r.was.Exists() {
			return noSuchPool(c.pool)
		}
		return r.apply(patch{field: value}, expiresAt)
	})
	if err != nil {
		return api.Outcome{}, err
	}
	return s.outcome(c, fmt.Sprintf(message, c.pool)+until(expiresAt)+".", r.warnings), nil
}

func (s *server) terminate(c *call) (api.Outcome, error) {
	err := s.change(c, c.pool, func(record *store.Record) error {
		switch defined := c.define(c.pool, *record); {
		case defined.Origin == store.OriginAPI:
			record.Overrides, record.Holds = nil, nil
			return nil
		case defined.Origin == store.OriginWarmPool && defined.Exists():
			w, _ := config.WarmPoolNamed(c.pool)
			return problem(http.StatusConflict, "pool %s is a WarmPool: kubectl delete warmpool %s --namespace %s", c.pool, w.Name, w.Namespace)
		case defined.Defined():
			return problem(http.StatusConflict,
				"pool %s is in the configuration file, which would bring it back: remove it from the file, or suspend it", c.pool)
		case defined.Exists():
			return problem(http.StatusConflict, "pool %s was not made through the API; having left the file, it goes by itself after pruneAfter", c.pool)
		default:
			return noSuchPool(c.pool)
		}
	})
	if err != nil {
		return api.Outcome{}, err
	}
	s.refreshed(c, c.pool)
	return api.Outcome{Pool: c.pool, Message: fmt.Sprintf("Pool %s is terminated, and its objects are being removed.", c.pool), Warnings: []string{}}, nil
}

func (s *server) reconcile(c *call) (api.Outcome, error) {
	if !c.daemon.Leading {
		err := s.change(c, c.pool, func(record *store.Record) error {
			if !c.define(c.pool, *record).Exists() {
				return noSuchPool(c.pool)
			}
			record.ReconcileAt = c.now
			return nil
		})
		if err == nil {
			c.status = http.StatusAccepted
			return s.outcome(c, fmt.Sprintf("The leader has been asked to reconcile pool %s.", c.pool), nil), nil
		}
		if !errors.Is(err, store.ErrReadOnly) {
			return api.Outcome{}, err
		}
	}
	s.Retry(c.pool)
	pool, err := s.catchUp(c)
	if err != nil {
		return api.Outcome{}, err
	}
	return api.Outcome{
		Pool: c.pool, Message: fmt.Sprintf("Pool %s is reconciled.", c.pool), Warnings: orEmpty(s.frozenWarnings(c.pool)), Status: new(s.statusOf(c, pool)),
	}, nil
}
