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
)

// Status reports on a pool that should have count placeholders. It reads only caches, and does not depend on Apply having run.
func (r *Reconciler) Status(spec Spec, count int, now time.Time) Status {
	h := r.note(spec)
	status := r.observe(spec, count, now, h)
	h.date(status.Conditions, now)
	return status
}

func (r *Reconciler) observe(spec Spec, count int, now time.Time, h *history) Status {
	status := Status{
		DaemonSet: CacheStatus{Errors: []string{}, Failures: []CacheFailure{}},
		Zones:     map[string]ZoneStatus{}, Conditions: []metav1.Condition{},
		Breaker:        Breaker{Open: spec.Cache.BreakerOpen},
		WarmIsEstimate: spec.usesBuffer(), Preemptions: int(h.preemptions.Load()),
	}
	if !spec.DisablePlaceholders {
		status.DesiredPods = count
	}
	s := r.scopeOf(spec.Namespace)
	if !r.checkSight(&status, s, spec) {
		return status
	}
	status.Known = true

	v := r.view(s, spec, now, h)
	v.reportConflicts(&status)
	var warmByZone map[string]int
	var warmUps []warmUp
	switch {
	case spec.usesDeployment():
		warmByZone, warmUps = v.countPlaceholders(&status), v.placeholderWarmUps()
		v.explainShortage(&status)
	case spec.usesBuffer():
		room := r.freeRoom(v)
		warmByZone = estimateWarm(&status, room)
		warmUps = h.bufferWarmUps(room, status.Warm < count, now)
		v.reportBuffer(&status)
	}
	if !spec.DisablePlaceholders {
		status.Zones = shareOut(count, spec.Zones, warmByZone)
	}
	status.TimeToWarm = h.timeToWarm(warmUps)
	v.reportCache(&status)
	v.reportBreaker(&status)
	v.dueForRefresh() // for the time of the next one
	status.RecheckAt = v.recheckAt
	return status
}

// checkSight reports whether the caches can be believed, and adds a condition if something other than time is needed.
func (r *Reconciler) checkSight(status *Status, s *scope, spec Spec) bool {
	if s == nil {
		status.raise(ConditionNamespaceNotWatched, "NotListed", fmt.Sprintf(
			"namespace %s is not among those watched (%s)", spec.Namespace, strings.Join(slices.Sorted(maps.Keys(r.scopes)), ", ")))
		return false
	}
	err := firstFailure(s.health(), r.nodes.health(), r.classes.health())
	if err == nil && spec.usesBuffer() {
		if err = r.occupants.health(); err == nil && !s.hasLoaded() {
			err = errLoading
		}
	}
	switch {
	case apierrors.IsForbidden(err):
		status.raise(ConditionNamespaceNotWatched, "Forbidden", err.Error())
	case err != nil && !errors.Is(err, errLoading):
		status.raise(ConditionNamespaceNotWatched, "Unreachable", err.Error())
	}
	return err == nil
}

func (s *Status) raise(conditionType, reason, message string) {
	s.Conditions = append(s.Conditions, metav1.Condition{
		Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message,
	})
}

func (v *view) reportConflicts(status *Status) {
	strangers := map[string][]string{} // by why they are
	for kind, o := range map[string]*object{kindDeployment: v.deployment, kindDaemonSet: v.daemonSet, kindPodTemplate: v.template, kindBuffer: v.buffer} {
		if o.isStranger() {
			strangers[o.foreign] = append(strangers[o.foreign], fmt.Sprintf("%s %s/%s", kind, o.Namespace, o.Name))
		}
	}
	var sentences []string
	for why, names := range strangers {
		slices.Sort(names)
		sentences = append(sentences, strings.Join(names, " and ")+": "+why)
	}
	if len(sentences) > 0 {
		slices.Sort(sentences)
		status.raise(ConditionNameConflict, "NotOwned", strings.Join(sentences, ". "))
	}
}

// countPlaceholders returns the warm ones in each zone that has any placeholder.
func (v *view) countPlaceholders(status *Status) map[string]int {
	warmByZone := map[string]int{}
	for _, p := range v.placeholders {
		switch {
		case p.finished():
			status.PodStates.Failed++
			continue
		case p.phase == corev1.PodRunning:
			status.PodStates.Running++
		default:
			status.PodStates.Pending++
		}
		var warm int
		if v.warm(p) {
			warm = 1
		}
		status.Warm += warm
		warmByZone[v.node(p.node).zone()] += warm
	}
	return warmByZone
}

// estimateWarm counts free room up to the desired count, taking from each zone in turn.
func estimateWarm(status *Status, room map[*node]int) map[string]int {
	zoneRoom, warmByZone := map[string]int{}, map[string]int{}
	for n, fit := range room {
		zoneRoom[n.zone()] += fit
	}
	zones := slices.Sorted(maps.Keys(zoneRoom))
	for ; status.Warm < status.DesiredPods && len(zones) > 0; status.Warm++ {
		zone := zones[0]
		zones = zones[1:]
		if warmByZone[zone]++; warmByZone[zone] < zoneRoom[zone] {
			zones = append(zones, zone)
		}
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

func (v *view) reportBreaker(status *Status) {
	breaker, _ := v.breaker()
	status.Breaker = breaker
	if breaker.Automatic {
		status.raise(ConditionCircuitBreakerOpen, "Automatic", breaker.explain())
	} else if breaker.Open {
		status.raise(ConditionCircuitBreakerOpen, "Manual", breaker.explain())
	}
}
