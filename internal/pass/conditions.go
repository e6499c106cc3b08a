package pass

import (
	"fmt"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/text"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// conditions are those that one pass finds. There is one of each type, which has every message.
type conditions []metav1.Condition

func (c *conditions) add(conditionType, reason, message string) {
	if known := meta.FindStatusCondition(*c, conditionType); known != nil {
		known.Message += " " + message
		return
	}
	*c = append(*c, metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message})
}

// after puts them after the provisioner's, each dated from when it was first seen.
func (c conditions) after(others []metav1.Condition, last *snapshot.Pool, now time.Time) []metav1.Condition {
	all := append([]metav1.Condition{}, others...)
	for _, condition := range c {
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

// addStatus gives the snapshot the reconciler's view, and every condition.
func (s *step) addStatus() {
	pool := s.pool
	pool.Status = provisioner.Status{DesiredPods: pool.Decision.Count}
	if s.Status != nil {
		pool.Status = s.Status(pool.Config.Spec, pool.Decision.Count, s.Now)
		s.wakeAt(pool.Status.RecheckAt)
	}
	s.followTimeToWarm()
	if s.WriteFailure != nil {
		s.conditions.add(snapshot.ConditionApplyFailing, "WriteRefused", s.WriteFailure.Error())
	}
	pool.Status.Conditions = s.conditions.after(pool.Status.Conditions, s.state.last, s.Now)
}

func (s *step) noteStaleSources() {
	for _, proposal := range s.pool.Decision.Proposals {
		if proposal.Health == scheduler.HealthStale {
			s.conditions.add(snapshot.ConditionSourceStale, "NoAnswer", fmt.Sprintf("%s no longer counts: %s.", proposal.Source, proposal.Reason))
		}
	}
}

func (s *step) noteLateData() {
	if reading := s.pool.Forecast; reading != nil && reading.SuggestedDelay > 0 {
		s.conditions.add(snapshot.ConditionDataLate, "SamplesChange", fmt.Sprintf(
			"The newest values of the forecast's query keep changing after they are read. Set forecast.delay: %s.", model.Duration(reading.SuggestedDelay)))
	}
}

// noteWaitingPods names the pods on the hard affinity for which the pool has stopped holding nodes.
func (s *step) noteWaitingPods() {
	s.wakeAt(s.Seen.Waiting.RecheckAt)
	if stuck := s.Seen.Waiting.Stuck; len(stuck) > 0 {
		s.conditions.add(snapshot.ConditionPodsCannotStart, "NodesNotUsed",
			"No more nodes are held for these pods, which wait for the image cache but did not start on the pool's nodes: "+text.List(stuck, 5)+".")
	}
}
