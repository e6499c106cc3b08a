package demand

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	waitingStaleAfter = 15 * time.Minute
	// A pod that has not taken a warm placeholder's room within warmTimeout cannot run there.
	warmTimeout = time.Minute
	// A node that is not warm within coldTimeout, or twice degradedAfter, plus its warm-up steps' timeouts, will not be.
	coldTimeout = time.Hour
)

// Waiting is what has become of the pods that wait on a pool's hard affinity.
type Waiting struct {
	// Stuck names, as namespace/name, the pods that were given up. RecheckAt is when the next may be.
	Stuck     []string
	RecheckAt time.Time
}

// waitingPods proposes placeholders for the pods that wait on a pool's hard affinity, for which no autoscaler launches a node.
// It remembers enough to give up on a pod that cannot use the nodes.
type waitingPods struct {
	spec provisioner.Spec
	pods map[podName]waitingPod
	// offers says since when each node has had room for them, and since when it has been warm.
	offers map[string]offer
}

type waitingPod struct {
	uid     types.UID
	since   time.Time
	givenUp bool
}

type offer struct{ since, warmSince time.Time }

func servesWaitingPods(needs Needs) bool {
	return needs.Pool.PodSelector != nil && needs.Pool.Spec.HasCachePods() && !needs.Pool.Spec.DisablePlaceholders
}

func (p *Pods) readWaiting(needs Needs, now time.Time, into *Observations) {
	name := needs.Pool.Name
	if !servesWaitingPods(needs) || p.client == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	reading := scheduler.Reading{Source: "waitingPods", Subject: "the queue of pods that wait for the image cache", StaleAfter: waitingStaleAfter}
	query := p.pools[name][keyOf(needs.Pool.PodSelector, needs)]
	if err := p.problem(query); err != nil {
		// A pool may name its pods and have no use for this. Doctor reports the missing right.
		if apierrors.IsForbidden(err) && (into.Workload == nil || !into.Workload.HardAffinity) {
			return
		}
		if needs.Pods[""] == nil {
			into.fail(condition.PodsFailing, "waiting pods", err)
		}
		into.propose(reading, false)
		return
	}
	pods := map[podName]*realPod{}
	for name, pod := range query.matches {
		if pod.waits && (pod.waitsFor == "" || pod.waitsFor == needs.Pool.Spec.Name) {
			pods[name] = pod
		}
	}
	if len(pods) == 0 {
		delete(p.waiting, name)
		return
	}
	if p.waiting[name] == nil {
		p.waiting[name] = &waitingPods{}
	}
	room, _ := p.slots(needs.Pool.Spec, now) // with no room known, no pod is given up
	reading.Known = true
	reading.Total, into.Waiting = p.waiting[name].count(pods, needs.Pool.Spec, room, now)
	into.propose(reading, false)
}

// count gives the placeholders that the pods need.
func (w *waitingPods) count(pods map[podName]*realPod, spec provisioner.Spec, room map[string]provisioner.Slots, now time.Time) (total int, report Waiting) {
	// With other images or nodes, every pod gets another try.
	if !equality.Semantic.DeepEqual(spec, w.spec) {
		*w = waitingPods{spec: spec}
	}
	oldest := w.noteOffers(room, now)
	timeout := max(coldTimeout, 2*spec.Cache.DegradedAfter)
	for _, step := range spec.Warmup.Steps {
		timeout += step.Timeout
	}
	before, worth := w.pods, 0.0
	w.pods = make(map[podName]waitingPod, len(pods))
	for name, pod := range pods {
		state, seen := before[name]
		if !seen || state.uid != pod.UID {
			state = waitingPod{uid: pod.UID, since: now}
		}
		deadline := earlier(after(oldest.warmSince, state.since, warmTimeout), after(oldest.since, state.since, timeout))
		state.givenUp = state.givenUp || !deadline.IsZero() && !deadline.After(now)
		if w.pods[name] = state; state.givenUp {
			report.Stuck = append(report.Stuck, name.namespace+"/"+name.name)
			continue
		}
		// A pod that requests nothing still needs a node.
		worth, total, report.RecheckAt = worth+pod.worth(spec.Requests), 1, earlier(report.RecheckAt, deadline)
	}
	slices.Sort(report.Stuck)
	return max(total, wholePlaceholders(worth)), report
}

// noteOffers returns the longest that any node has had a placeholder, and that any has had a warm one.
func (w *waitingPods) noteOffers(room map[string]provisioner.Slots, now time.Time) (oldest offer) {
	before := w.offers
	w.offers = map[string]offer{}
	for name, node := range room {
		if node.Placeholders == 0 {
			continue
		}
		current := offer{since: earlier(before[name].since, now)}
		if node.Warm {
			current.warmSince = earlier(before[name].warmSince, now)
		}
		w.offers[name], oldest = current, offer{earlier(oldest.since, current.since), earlier(oldest.warmSince, current.warmSince)}
	}
	return oldest
}

// after is when an offer and a pod have both been there for some time. With no offer it is zero.
func after(offered, waiting time.Time, timeout time.Duration) time.Time {
	if offered.IsZero() {
		return offered
	}
	return later(offered, waiting).Add(timeout)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// earlier treats the zero time as never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
