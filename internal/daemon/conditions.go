package daemon

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/scheduler"
)

// problems are the conditions that one pass finds. There is one of each type, which has every message.
type problems []metav1.Condition

func (p *problems) add(conditionType, reason, message string) {
	if known := meta.FindStatusCondition(*p, conditionType); known != nil {
		known.Message += " " + message
		return
	}
	*p = append(*p, metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message})
}

// after puts them after the provisioner's, each dated from when it was first seen.
func (p problems) after(others []metav1.Condition, last *snapshot.Pool, now time.Time) []metav1.Condition {
	all := append([]metav1.Condition{}, others...)
	for _, condition := range p {
		condition.LastTransitionTime = metav1.NewTime(now)
		if last != nil {
			if earlier := meta.FindStatusCondition(last.Status.Conditions, condition.Type); earlier != nil {
				condition.LastTransitionTime = earlier.LastTransitionTime
			}
		}
		all = append(all, condition)
	}
	return all
}

func (p *pass) noteStaleSources() {
	for _, proposal := range p.pool.Decision.Proposals {
		if proposal.Health == scheduler.HealthStale {
			p.problems.add(snapshot.ConditionSourceStale, "NoAnswer", fmt.Sprintf("%s no longer counts: %s.", proposal.Source, proposal.Reason))
		}
	}
}

func (p *pass) noteLeadTime() {
	measured, lead := p.pool.Status.TimeToWarm, p.pool.Config.Policy.LeadTime
	if measured == nil || p.pool.Frozen || measured.Seconds <= lead.Seconds() {
		return
	}
	const margin = 1.2
	took := time.Duration(math.Ceil(measured.Seconds)) * time.Second
	p.problems.add(snapshot.ConditionLeadTimeTooShort, "NodesTakeLonger", fmt.Sprintf(
		"New nodes take %s to be warm, but leadTime is %s. Set leadTime: %.0fm.", took, lead, math.Ceil(measured.Seconds*margin/60)))
}

func (d *Daemon) logChanges(last, pool *snapshot.Pool) {
	var earlier []metav1.Condition
	if last != nil {
		earlier = last.Status.Conditions
	}
	if last == nil || last.Decision.Count != pool.Decision.Count {
		d.log.Info("count decided", "pool", pool.Name, "count", pool.Decision.Count, "reason", pool.Decision.Reason)
	}
	for _, condition := range pool.Status.Conditions {
		if !slices.ContainsFunc(earlier, func(c metav1.Condition) bool { return c.Type == condition.Type && c.Reason == condition.Reason }) {
			d.log.Warn("condition raised", "pool", pool.Name, "type", condition.Type, "reason", condition.Reason, "message", strings.TrimSpace(condition.Message))
		}
	}
	for _, condition := range earlier {
		if meta.FindStatusCondition(pool.Status.Conditions, condition.Type) == nil {
			d.log.Info("condition cleared", "pool", pool.Name, "type", condition.Type)
		}
	}
}
