package daemon

import (
	"time"

	"github.com/forewarm/forewarm/provisioner"
)

// slots is for the sources, which are made before the reconciler is. No pass runs in between.
func (d *Daemon) slots(spec provisioner.Spec, now time.Time) (map[string]provisioner.Slots, error) {
	return d.reconciler.Slots(spec, now)
}

// busyNodes is likewise for the sources. Nothing is known without a cluster.
func (d *Daemon) busyNodes(spec provisioner.Spec) (busy int, known bool) {
	if d.reconciler == nil {
		return 0, false
	}
	return d.reconciler.BusyNodes(spec)
}
