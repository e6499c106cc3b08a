package demand

import (
	"time"

	"github.com/forewarm/forewarm/scheduler"
)

const percentageStaleAfter = 15 * time.Minute

// percentageSource asks for a share of the followed workload's replicas.
type percentageSource struct{}

func (percentageSource) Watch(Needs) {}

func (percentageSource) Read(needs Needs, _ time.Time, into *Observations) {
	pool := needs.Pool
	if pool.Percentage == 0 {
		return
	}
	reading := scheduler.Reading{Source: "percentage", ScaleDownDelay: pool.Policy.ScaleDownDelay, StaleAfter: percentageStaleAfter}
	if into.Workload != nil {
		reading.Known, reading.Total = true, NodesFor(float64(into.Workload.Replicas)*pool.Percentage, 100)
	}
	into.propose(reading, false)
}
