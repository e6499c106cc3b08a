package provisioner

import (
	"fmt"
)

const maxFailures = 100

func (c *imageCache) report(status *Status) {
	pending, degraded := c.lacking()
	cache := &status.DaemonSet
	cache.TotalPods, cache.PendingPods, cache.DegradedPods = len(c.pods), len(pending), len(degraded)
	refusal := c.refusal()
	if refusal != nil {
		cache.add(CacheFailure{Cause: refusal.message})
	}
	for _, p := range c.pods {
		if p.labelledReady {
			cache.ReadyPods++
		}
		if !c.holds(p) && c.hasContainers(p) && len(cache.Failures) < maxFailures {
			cache.add(c.failures(p, c.r.eventsAbout(p))...)
		}
	}
	if refusal != nil {
		status.raise(ConditionImageCacheDegraded, refusalReason(refusal.message), refusal.message)
	} else if len(degraded) > 0 {
		first := degraded[0]
		status.raise(ConditionImageCacheDegraded, "ImagesMissing", fmt.Sprintf("%d of %d nodes lack images after %s: %s",
			len(degraded), len(c.pods), c.spec.Cache.degradedAfter(), c.failures(first, c.r.eventsAbout(first))[0].sentence()))
	}
}

func (c *CacheStatus) add(failures ...CacheFailure) {
	for _, failure := range failures[:min(len(failures), maxFailures-len(c.Failures))] {
		c.Failures, c.Errors = append(c.Failures, failure), append(c.Errors, failure.sentence())
	}
}

func (f CacheFailure) sentence() string {
	sentence := f.Cause
	if f.Image != "" {
		sentence = "image " + f.Image + ": " + sentence
	}
	if f.Node != "" {
		sentence = "node " + f.Node + ": " + sentence
	}
	return sentence
}

// refusal is the DaemonSet's last attempt to create a pod, if that failed and pods are still missing.
func (c *imageCache) refusal() *event {
	if !c.daemonSet.writable() || len(c.pods) >= c.daemonSet.nodes {
		return nil
	}
	last := latest(c.r.eventsAbout(c.daemonSet), func(e *event) bool { return e.reason == "FailedCreate" || e.reason == "SuccessfulCreate" })
	if last == nil || !last.warning {
		return nil
	}
	return last
}
