package provisioner

import (
	"time"

	"github.com/forewarm/forewarm/internal/condition"
)

// minimumTrip keeps a brief recovery from closing the automatic breaker.
const minimumTrip = time.Minute

func (b Breaker) explain() string {
	const effect = ": every node is marked ready, whether or not it holds the images and has done its steps"
	if b.Automatic {
		return "Degraded cache pods opened the circuit breaker" + effect
	}
	return "The circuit breaker was opened by hand" + effect
}

// breaker also returns when the automatic breaker opened, or zero if that one is closed.
func (c *imageCache) breaker() (Breaker, time.Time) {
	trippedAt := c.trippedAt()
	byHand, tripped := c.spec.Cache.BreakerOpen, !trippedAt.IsZero()
	return Breaker{Open: byHand || tripped, Automatic: tripped && !byHand}, trippedAt
}

func (c *imageCache) trippedAt() time.Time {
	percent := c.spec.Cache.AutoBreakerPercent
	if percent <= 0 || !c.daemonSet.writable() {
		return time.Time{}
	}
	// Pods that are being replaced still count.
	total := max(len(c.pods), c.daemonSet.nodes)
	trippedAt, err := time.Parse(time.RFC3339, c.daemonSet.state.trippedAt)
	if err != nil {
		if _, degraded := c.lacking(); len(degraded) > 0 && len(degraded)*100 >= percent*total {
			return c.now.Truncate(time.Second)
		}
		return time.Time{}
	}
	// Recovery takes pods that hold the images. Young ones, which are merely not degraded yet, prove nothing.
	recovered := (total-len(c.holders))*200 < percent*total
	// With no nodes the evidence is gone. The wait tells that from the gap in which a node is replaced.
	if !c.emptySince.IsZero() {
		recovered = c.reached(c.emptySince.Add(c.spec.Cache.degradedAfter()))
	}
	if recovered && c.reached(trippedAt.Add(min(minimumTrip, c.spec.Cache.degradedAfter()))) {
		return time.Time{}
	}
	return trippedAt
}

func (c *imageCache) reportBreaker(status *Status) {
	breaker, _ := c.breaker()
	status.Breaker = breaker
	if breaker.Automatic {
		status.raise(condition.CircuitBreakerTripped, breaker.explain())
	} else if breaker.Open {
		status.raise(condition.CircuitBreakerOpen, breaker.explain())
	}
}
