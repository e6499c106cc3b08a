// Package condition has all that can be wrong with a pool: each condition's type, reasons, likely cause and fix.
// The daemon, the API, doctor and the runbook in docs/monitoring.md take their words from here.
package condition

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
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

// A Condition is one reason for one type of condition. catalog.go has them all.
type Condition struct {
	Type, Reason string
	advice
}

type advice struct {
	severity   Severity
	cause, fix string
	// afterLeadTime marks a condition that is normal until it is as old as the pool's lead time.
	afterLeadTime bool
}

var (
	all      []Condition
	waiting  = advice{severity: Waiting, cause: "Placeholders are waiting for new nodes.", fix: "Nothing yet. This is a problem only if it lasts longer than the pool's lead time."}
	unlisted = advice{severity: Error, cause: "The pool is not as it should be.", fix: "Read the condition's message, and run `forewarm doctor`."}
)

func define(conditionType, reason string, severity Severity, cause, fix string) Condition {
	all = append(all, Condition{conditionType, reason, advice{severity: severity, cause: cause, fix: fix}})
	return all[len(all)-1]
}

func defineWait(conditionType, reason string, severity Severity, cause, fix string) Condition {
	all = append(all, Condition{conditionType, reason, advice{severity, cause, fix, true}})
	return all[len(all)-1]
}

// alike defines another reason with the same advice.
func (c Condition) alike(reason string) Condition {
	return define(c.Type, reason, c.severity, c.cause, c.fix)
}

// In finds a condition of this type, whatever its reason, or gives nil.
func (c Condition) In(conditions []metav1.Condition) *metav1.Condition {
	return meta.FindStatusCondition(conditions, c.Type)
}

// A Problem is a condition as one pool has it. The zero value is none.
type Problem struct {
	Condition
	Message string
}

// With gives the condition its message.
func (c Condition) With(message string) Problem { return Problem{c, message} }

// Found is false for the zero value.
func (p Problem) Found() bool { return p.Type != "" }

// AddTo lists a problem, if there is one. A list has each type once, with its first reason and every message.
func (p Problem) AddTo(conditions *[]metav1.Condition) {
	if !p.Found() {
		return
	}
	if known := p.In(*conditions); known != nil {
		known.Message += " " + p.Message
	} else {
		*conditions = append(*conditions, metav1.Condition{Type: p.Type, Status: metav1.ConditionTrue, Reason: p.Reason, Message: p.Message})
	}
}

// Date gives each condition that has no time the one that it had earlier, or else now.
func Date(conditions, earlier []metav1.Condition, now time.Time) {
	for i, c := range conditions {
		if !c.LastTransitionTime.IsZero() {
			continue
		}
		conditions[i].LastTransitionTime = metav1.NewTime(now)
		if before := meta.FindStatusCondition(earlier, c.Type); before != nil {
			conditions[i].LastTransitionTime = before.LastTransitionTime
		}
	}
}

// An Explanation is the advice on one condition. Commands and fields in its text stand between backticks.
type Explanation struct {
	Type     string   `json:"type" doc:"The type of the condition that this explains."`
	Reason   string   `json:"reason"`
	Severity Severity `json:"severity" enum:"error,warning,waiting,info"`
	Cause    string   `json:"cause" doc:"The likely cause, in plain words."`
	Fix      string   `json:"fix" doc:"What to do next."`
}

// Explain gives the advice for one pool.
func (c Condition) Explain(pool string) Explanation {
	return Explanation{c.Type, c.Reason, c.severity, c.cause, strings.ReplaceAll(c.fix, "POOL", pool)}
}

// ExplainAll explains a pool's conditions, in their order.
func ExplainAll(pool string, conditions []metav1.Condition, leadTime time.Duration, now time.Time) []Explanation {
	explained := make([]Explanation, len(conditions))
	for i, raised := range conditions {
		c := Condition{raised.Type, raised.Reason, adviceOn(raised)}
		if c.afterLeadTime && now.Sub(raised.LastTransitionTime.Time) < leadTime {
			c.advice = waiting
		}
		explained[i] = c.Explain(pool)
	}
	return explained
}

func adviceOn(raised metav1.Condition) advice {
	i := slices.IndexFunc(all, func(c Condition) bool { return c.Type == raised.Type && c.Reason == raised.Reason })
	if i < 0 {
		i = slices.IndexFunc(all, func(c Condition) bool { return c.Type == raised.Type })
	}
	if i < 0 {
		return unlisted
	}
	return all[i].advice
}

// List names the first items, up to most, and counts the rest: "a, b and 3 more".
func List(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// Refused is the problem of a pod that the API server refuses: a placeholder, or else a cache pod or a warm-up pod.
// Its message adds the pool's setting that answers the refusal, where there is one.
func Refused(refusal string, placeholder bool) Problem {
	has := func(text string) bool { return strings.Contains(refusal, text) }
	byQuota, byRule := CacheQuota, ImageCacheDegraded
	if placeholder {
		byQuota, byRule = ShortQuota, ShortAdmission
	}
	switch {
	case refusal == "":
		return Problem{}
	case has("exceeded quota") || has("failed quota") || has("insufficient quota"):
		return byQuota.With(refusal)
	case has("runAsUser") && (has("must be in the ranges") || has("security context constraint")):
		refusal += ". Let the cluster choose the user ID with podSecurityContext: {runAsUser: null}"
	case has("violates PodSecurity") && has("hostPath"):
		refusal += ". A hostPath volume needs a namespace whose Pod Security level is privileged"
	case !placeholder && (has(" usage per ") || has(" limit to request ratio per ")):
		refusal += ". Set imageCache.resources, and the resources of any warm-up step, to what the LimitRange allows"
	}
	return byRule.With(refusal)
}
