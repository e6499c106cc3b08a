// Package advice has the likely cause of each pool condition, and what to do about it. The API, doctor and the runbook in
// docs/monitoring.md all take their words from here.
package advice

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Severity says how much a condition matters.
type Severity string

// The severities, worst first.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	// Waiting is a condition that every scale-up passes through, while the pool still has lead time left.
	Waiting Severity = "waiting"
	Info    Severity = "info"
)

// An Explanation is the advice on one condition. Commands and fields in its text stand between backticks.
type Explanation struct {
	Type     string   `json:"type" doc:"The type of the condition that this explains."`
	Reason   string   `json:"reason"`
	Severity Severity `json:"severity" enum:"error,warning,waiting,info"`
	Cause    string   `json:"cause" doc:"The likely cause, in plain words."`
	Fix      string   `json:"fix" doc:"What to do next."`
}

// For explains a condition of a pool.
func For(pool, conditionType, reason string) Explanation {
	return find(conditionType, reason).about(pool, conditionType, reason)
}

// ForAll explains a pool's conditions, in their order.
func ForAll(pool string, conditions []metav1.Condition, leadTime time.Duration, now time.Time) []Explanation {
	all := make([]Explanation, len(conditions))
	for i, condition := range conditions {
		found := find(condition.Type, condition.Reason)
		if found.afterLeadTime && now.Sub(condition.LastTransitionTime.Time) < leadTime {
			found = waiting
		}
		all[i] = found.about(pool, condition.Type, condition.Reason)
	}
	return all
}

func find(conditionType, reason string) entry {
	found := unlisted
	for _, e := range entries {
		if e.condition == conditionType && e.reason == reason {
			return e
		}
		if e.condition == conditionType && e.reason == "" {
			found = e
		}
	}
	return found
}

func (e entry) about(pool, conditionType, reason string) Explanation {
	return Explanation{Type: conditionType, Reason: reason, Severity: e.severity, Cause: e.cause, Fix: strings.ReplaceAll(e.fix, "POOL", pool)}
}
