package server

import (
	"cmp"
	"net/http"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/provisioner"
)

func (s *server) getAffinity(c *call) (*corev1.Affinity, error) {
	mode := cmp.Or(c.query.Get("mode"), "soft")
	if mode != "soft" && mode != "hard" {
		return nil, problem(http.StatusBadRequest, "mode is hard or soft, not %s", quote(mode))
	}
	pool, err := s.snapshotOf(c)
	if err != nil {
		return nil, err
	}
	// Nothing would ever match, so a hard affinity would keep the workload Pending.
	if !pool.Config.Spec.UsesDaemonSet() {
		return nil, problem(http.StatusConflict, "pool %s has no image-cache pods for an affinity to select: it needs images or warm-up steps, and disableDaemonSetImageCache off", pool.Name)
	}
	return provisioner.Affinity(c.daemon.Owner, pool.Config.Spec, mode == "hard"), nil
}
