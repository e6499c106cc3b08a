package server

import (
	"net/http"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pool/definition"
)

// target is what Kubernetes is asked about. An empty name is every one.
type target struct{ resource, namespace, name string }

// targetsOf gives the objects on which a right is a right on the pool. The platform's roles, in the daemon's namespace, cover every pool.
func (c *call) targetsOf(pool string) []target {
	platform := target{"pools", c.daemon.Namespace, pool}
	if w, ok := config.WarmPoolNamed(pool); ok {
		return []target{{"warmpools", w.Namespace, w.Name}, platform}
	}
	return []target{platform}
}

// admitToOwnNamespaces lets a team's member use a route that lists pools. The handler must then ask mayView about each.
func (s *server) admitToOwnNamespaces(c *call, route route) (bool, error) {
	if !route.filtersPools || c.user == nil || c.pool != "" || !c.daemon.Config.ServesWarmPools() {
		return false, nil
	}
	all, err := s.may(c, route.need, "")
	c.ownNamespacesOnly = !all
	return true, err
}

// mayView says whether a list may show a pool, which need not exist any more.
func (s *server) mayView(c *call, pool string) (bool, error) {
	if !c.ownNamespacesOnly {
		// Kubernetes has allowed the list as a whole.
		return c.user != nil || c.mayViewAll || c.entriesAllow(getPool, pool), nil
	}
	if w, ok := config.WarmPoolNamed(pool); ok {
		return s.reviews.allowed(c.user, listPools, target{resource: "warmpools", namespace: w.Namespace})
	}
	return false, nil
}

// needWarmPool refuses to make, through the API, a pool that only a WarmPool can define. One that is being pruned can still be stopped.
func needWarmPool(r *revision) error {
	w, isWarmPool := config.WarmPoolNamed(r.pool)
	if isWarmPool && r.created {
		return problem(http.StatusNotFound, "there is no WarmPool %s in namespace %s that Forewarm serves; apply one with kubectl", w.Name, w.Namespace)
	}
	return nil
}

func cannotTerminateWarmPool(pool definition.Pool) error {
	w, _ := config.WarmPoolNamed(pool.Name)
	return problem(http.StatusConflict, "pool %s is a WarmPool: kubectl delete warmpool %s --namespace %s", pool.Name, w.Name, w.Namespace)
}
