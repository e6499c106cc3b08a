package provisioner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/condition"
)

const (
	maxFailures       = 100
	underDiskPressure = "it is under disk pressure, so the cache has left it until it has room"
)

func (c *imageCache) report(status *Status) {
	pending, degraded := c.lacking()
	cache := &status.DaemonSet
	cache.TotalPods, cache.PendingPods, cache.DegradedPods = len(c.pods), len(pending), len(degraded)
	refusal, withdrawn := c.refusal(), c.withdrawn()
	if refusal.Found() {
		cache.add(CacheFailure{Cause: refusal.Message})
	}
	for _, node := range withdrawn {
		cache.add(CacheFailure{Node: node, Cause: underDiskPressure})
	}
	for _, p := range c.pods {
		if labelledReady(p) {
			cache.ReadyPods++
		}
		if len(cache.Failures) < maxFailures {
			cache.add(c.imageFailures(p)...)
		}
	}
	c.steps.report(cache)

	switch lackImages := slices.DeleteFunc(slices.Clone(degraded), func(p *cluster.Pod) bool { return !c.imagesOverdue(p) }); {
	case refusal.Found():
		refusal.AddTo(&status.Conditions)
	case len(lackImages) > 0:
		status.raise(condition.CacheImagesMissing, fmt.Sprintf("%d of %d nodes lack images after %s: %s",
			len(lackImages), len(c.pods), c.spec.Cache.degradedAfter(), c.imageFailures(lackImages[0])[0].sentence()))
	case len(degraded) > 0:
		var first string
		if failures := c.failuresOn(degraded[0]); len(failures) > 0 { // a refusal may have ended this instant
			first = ": " + failures[len(failures)-1].sentence()
		}
		status.raise(condition.CacheStepFailing, fmt.Sprintf("%d of %d nodes have not finished their warm-up steps%s", len(degraded), len(c.pods), first))
	case len(withdrawn) > 0:
		status.raise(condition.CacheDiskPressure, CacheFailure{Node: withdrawn[0], Cause: underDiskPressure}.sentence())
	case c.classDanger() != "":
		status.raise(condition.CacheClassPreempts, c.classDanger())
	}
}

func (c *imageCache) imageFailures(p *cluster.Pod) []CacheFailure {
	if c.holds(p) || !c.hasContainers(p) {
		return nil
	}
	return c.failures(p, c.r.eventsAbout(p))
}

// failuresOn says what keeps a cache pod from being ready: first its images, then its node's steps.
func (c *imageCache) failuresOn(p *cluster.Pod) []CacheFailure {
	failures := c.imageFailures(p)
	if steps := c.steps.current[p.Node]; steps != nil {
		failures = append(failures, c.steps.failures(steps)...)
	}
	return failures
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
	if f.Step != "" {
		sentence = "step " + f.Step + ": " + sentence
	}
	if f.Node != "" {
		sentence = "node " + f.Node + ": " + sentence
	}
	return sentence
}

// refusal is why the API server refuses the cache pods, or else the warm-up pods, if it does.
func (c *imageCache) refusal() condition.Problem {
	return cmp.Or(c.refusalOf(c.daemonSet, c.pods), c.refusalOf(c.steps.daemonSet, c.steps.pods))
}

// refusalOf says why a DaemonSet lacks pods and what to set, if its pods are refused.
func (v *view) refusalOf(daemonSet *object, pods []*cluster.Pod) condition.Problem {
	if !daemonSet.writable() || len(pods) >= daemonSet.nodes {
		return condition.Problem{}
	}
	return condition.Refused(v.r.lastRefusal(daemonSet), false)
}
