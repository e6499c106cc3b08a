package server

import (
	"net/http"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pool/schema"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

// platformFields say where a pool lives, what it is charged and what it may take.
var platformFields = schema.Paths(func(field schema.Field) bool { return field.Platform })

// administersAll is false of a token that is limited to some pools, and of RBAC that names some.
func (s *server) administersAll(c *call) (bool, error) {
	if c.user != nil {
		return s.may(c, patchPool, "")
	}
	return slices.ContainsFunc(c.entries, func(entry config.Token) bool { return entry.Role == config.RoleAdmin && len(entry.Pools) == 0 }), nil
}

// checkDelegated keeps an administrator of some pools within what the file has set for them. A WarmPool has its own boundary.
// Without teams, such a token may set any field.
func (r *revision) checkDelegated() error {
	if _, isWarmPool := config.WarmPoolNamed(r.pool); isWarmPool || len(r.daemon.Config.Teams) == 0 {
		return nil
	}
	refuse := func(what string) error {
		return problem(http.StatusForbidden, "%s administers only some pools, so it cannot %s; ask an administrator of all pools", r.name, what)
	}
	file := r.daemon.Config
	for _, override := range r.record.Overrides {
		for _, field := range platformFields {
			if override.SetAt.Equal(r.now) && under(field)(override) && r.isThePlatforms(field) {
				return refuse("set " + field)
			}
		}
	}
	if !file.Has(r.pool) {
		return nil
	}
	written, _ := file.Resolve(r.pool, nil) // the file has no problems
	// A cap that was set earlier is someone else's, and may be gone tomorrow.
	own := slices.DeleteFunc(slices.Clone(r.record.Overrides), func(o store.Override) bool {
		return !o.SetAt.Equal(r.now) && (under("maxNodeCount")(o) || under("windows")(o))
	})
	if raisesCap(r.define(r.pool, store.Record{Origin: store.OriginFile, Overrides: own}).Config.Policy, written.Policy) {
		return refuse("raise maxNodeCount above the file's")
	}
	return nil
}

// isThePlatforms is true of every such field of a pool in the file. A pool made through the API has only what its maker gives it,
// but it cannot join a team, enter a team's namespace or pass the file's prices.
func (r *revision) isThePlatforms(field string) bool {
	file := r.daemon.Config
	_, inTeamsNamespace := file.TeamOf(r.resolved.Spec.Namespace)
	return file.Has(r.pool) || field == "team" || field == "namespace" && inTeamsNamespace || field == "costPerHour" && len(file.Prices) > 0
}

// raisesCap is false if the old policy has no maxNodeCount of its own.
func raisesCap(next, old scheduler.Policy) bool {
	return old.MaxNodeCount != nil && (next.MaxNodeCount == nil || *next.MaxNodeCount > *old.MaxNodeCount || highestCap(next) > highestCap(old))
}

func highestCap(policy scheduler.Policy) int {
	highest, added := *policy.MaxNodeCount, 0
	for _, window := range policy.Windows {
		if most := ptr.Deref(window.MaxNodeCount, 0); window.Add {
			added += most
		} else {
			highest = max(highest, most)
		}
	}
	return highest + added
}
