package provisioner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
)

// Status reports on a pool that should have count placeholders. It reads only caches, and does not depend on Apply having run.
func (r *Reconciler) Status(spec Spec, count int, now time.Time) Status {
	h := r.track(spec)
	h.observing.Lock()
	defer h.observing.Unlock()
	status := r.observe(spec, count, now, h)
	condition.Date(status.Conditions, h.conditions, now)
	h.conditions = slices.Clone(status.Conditions)
	return status
}

func (r *Reconciler) observe(spec Spec, count int, now time.Time, h *history) Status {
	status := Status{
		DaemonSet: CacheStatus{Errors: []string{}, Failures: []CacheFailure{}},
		Zones:     map[string]ZoneStatus{}, Conditions: []metav1.Condition{},
		Breaker:        Breaker{Open: spec.Cache.BreakerOpen},
		WarmIsEstimate: spec.usesFreeRoom(), Preemptions: int(h.preemptions.Load()),
	}
	if !spec.DisablePlaceholders {
		status.DesiredPods = count
	}
	s := r.scopeOf(spec.Namespace)
	if !r.checkWatches(&status, s, spec) {
		return status
	}
	status.Known = true

	v := r.view(s, spec, now, h)
	v.reportConflicts(&status)
	v.reportClass(&status)
	v.reportQuota(&status)
	v.reportOtherWriter(&status)
	v.reportDeadline(&status)
	var timings []nodeTiming
	if v.backend != nil {
		var warmByZone map[string]int
		warmByZone, timings = v.backend.observe(v, &status)
		status.Zones = shareOut(status.DesiredPods, spec.Zones, warmByZone)
		v.reportGivingWay(&status)
		v.dueForRepair() // for the time of the next one
	}
	v.reportFit(&status)
	_, _, status.GuardedNodes = v.planGuards()
	status.TimeToWarm = h.timings.timeToWarm(timings, func(name string) bool { return v.node(name) != nil })
	v.cache.report(&status)
	v.cache.reportBreaker(&status)
	v.cache.dueForRefresh() // for the time of the next one
	status.RecheckAt = v.recheckAt
	return status
}

// checkWatches reports whether the caches can be believed, and adds a condition if something other than time is needed.
func (r *Reconciler) checkWatches(status *Status, s *scope, spec Spec) bool {
	if s == nil {
		status.raise(condition.NamespaceNotWatched, fmt.Sprintf(
			"namespace %s is not among those watched (%s)", spec.Namespace, strings.Join(slices.Sorted(maps.Keys(r.scopes)), ", ")))
		return false
	}
	err := watch.FirstProblem(s.problem(), r.cluster.Nodes.Problem(), r.classes.Problem())
	if err == nil && spec.usesFreeRoom() {
		if err = r.cluster.Pods.Problem(metav1.NamespaceAll); err == nil && !s.loaded() {
			err = watch.ErrLoading
		}
	}
	switch {
	case apierrors.IsForbidden(err):
		status.raise(condition.NamespaceForbidden, err.Error())
	case err != nil && !errors.Is(err, watch.ErrLoading):
		status.raise(condition.NamespaceUnreachable, err.Error())
	}
	return err == nil
}

func (s *Status) raise(c condition.Condition, message string) { c.With(message).AddTo(&s.Conditions) }

func (v *view) reportConflicts(status *Status) {
	foreign := map[string][]string{} // by why they are
	for _, id := range wantedObjects(v.spec) {
		if o := v.find(id); o.isForeign() {
			foreign[o.foreign] = append(foreign[o.foreign], fmt.Sprintf("%s %s/%s", id.kind, o.Namespace, o.Name))
		}
	}
	var sentences []string
	for why, names := range foreign {
		slices.Sort(names)
		sentences = append(sentences, strings.Join(names, " and ")+": "+why)
	}
	if len(sentences) > 0 {
		slices.Sort(sentences)
		status.raise(condition.NameConflict, strings.Join(sentences, ". "))
	}
}

// countPlaceholders returns the warm ones in each zone that has any placeholder.
func (v *view) countPlaceholders(status *Status) map[string]int {
	warmByZone := map[string]int{}
	for _, p := range v.placeholders {
		switch {
		case p.Finished():
			status.PodStates.Failed++
			continue
		case p.Phase == corev1.PodRunning:
			status.PodStates.Running++
		default:
			status.PodStates.Pending++
		}
		var warm int
		if v.warm(p) {
			warm = 1
		}
		status.Warm += warm
		warmByZone[v.node(p.Node).Zone()] += warm
	}
	return warmByZone
}

// shareOut divides the count evenly. The remainder goes to the warmest zones, so that it makes up no shortfall.
func shareOut(count int, pinned []string, warmByZone map[string]int) map[string]ZoneStatus {
	zones := slices.Clone(pinned)
	if len(zones) == 0 {
		zones = slices.DeleteFunc(slices.Collect(maps.Keys(warmByZone)), func(zone string) bool { return zone == "" })
		count = max(count-warmByZone[""], 0)
	}
	slices.SortFunc(zones, func(a, b string) int { return cmp.Or(cmp.Compare(warmByZone[b], warmByZone[a]), cmp.Compare(a, b)) })
	zones = slices.Compact(zones)
	shares := make(map[string]ZoneStatus, len(zones))
	for i, zone := range zones {
		desired := count / len(zones)
		if i < count%len(zones) {
			desired++
		}
		shares[zone] = ZoneStatus{Desired: desired, Warm: warmByZone[zone], Shortfall: max(desired-warmByZone[zone], 0)}
	}
	return shares
}
