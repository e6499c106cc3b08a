package demand

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/scheduler"
)

// Needs is what has to be watched for one pool. A pool that has only its name needs nothing.
type Needs struct {
	// Pool has the triggers and the forecast to poll.
	Pool config.Pool
	// Workload is the zero value if the pool follows none.
	Workload config.Workload
	// Pods has the selectors to count, by scheduler.Hold.Selector; "" is the pool's own.
	Pods map[string]labels.Selector

	// podsProblem says why some floor has no selector.
	podsProblem error
}

// NeedsOf takes a pool with its defaults filled in, and its live holds.
func NeedsOf(pool config.Pool, holds []scheduler.Hold) Needs {
	needs := Needs{Pool: pool, Pods: map[string]labels.Selector{}}
	if pool.Workload != nil {
		needs.Workload = workload.Ref(pool)
	}
	if pool.Spec.Backend.Traits().WholeNodes {
		return needs // its floors count busy nodes
	}
	countsOwn := CountsPods(pool)
	for _, hold := range holds {
		switch {
		case hold.Floor == 0 || needs.Pods[hold.Selector] != nil:
		case hold.Selector == "":
			countsOwn = true
		default:
			if selector, err := labels.Parse(hold.Selector); err != nil {
				needs.podsProblem = fmt.Errorf("the podSelector of hold %s: %w", hold.ID, err)
			} else {
				needs.Pods[hold.Selector] = selector
			}
		}
	}
	switch {
	case countsOwn && pool.PodSelector != nil:
		needs.Pods[""] = pool.PodSelector
	case countsOwn && pool.Workload == nil:
		needs.podsProblem = errors.New("a hold has a floor, but the pool no longer has a podSelector or workload")
	}
	return needs
}

// CalendarsOf names the calendars that a pool's windows and forecast use, sorted.
func CalendarsOf(pool config.Pool) []string {
	names := pool.Policy.CalendarNames()
	if pool.Forecast == nil {
		return names
	}
	return slices.Compact(slices.Sorted(slices.Values(append(names, pool.Forecast.Holidays...))))
}

// CountsPods reports whether a pool subtracts its real pods, whatever holds it has.
func CountsPods(pool config.Pool) bool {
	return pool.Policy.Floor > 0 || pool.Forecast != nil && pool.Forecast.SubtractPods ||
		slices.ContainsFunc(pool.Policy.Windows, func(w scheduler.Window) bool { return w.Floor != nil && *w.Floor > 0 }) ||
		slices.ContainsFunc(pool.Triggers, func(t config.Trigger) bool { return t.SubtractPods })
}
