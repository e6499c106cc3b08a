package daemon

import (
	"time"

	"github.com/forewarm/forewarm/provisioner"
)

// slots is for the sources, which are made before the reconciler is. No pass runs in between.
func (d *Daemon) slots(spec provisioner.Spec, now time.Time) (map[string]provisioner.Slots, error) {
	return d.reconciler.Slots(spec, now)
}
