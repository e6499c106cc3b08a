package pass

import (
	"cmp"
	"fmt"

	"github.com/prometheus/common/model"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

func (s *Pass) raise(c condition.Condition, message string) { c.With(message).AddTo(&s.conditions) }

// addStatus gives the snapshot the reconciler's view, and every condition.
func (s *Pass) addStatus(status provisioner.Status) {
	pool := s.pool
	pool.Status = status
	s.wakeAt(status.RecheckAt)
	s.followTimeToWarm()
	if s.WriteFailure != nil {
		s.raise(condition.ApplyFailing, s.WriteFailure.Error())
	}
	condition.Date(s.conditions, cmp.Or(s.state.last, pool).Status.Conditions, s.Now)
	pool.Status.Conditions = append(append([]metav1.Condition{}, pool.Status.Conditions...), s.conditions...)
}

func (s *Pass) noteStaleSources() {
	for _, proposal := range s.pool.Decision.Proposals {
		if proposal.Health == scheduler.HealthStale {
			s.raise(condition.SourceStale, fmt.Sprintf("%s no longer counts: %s.", proposal.Source, proposal.Reason))
		}
	}
}

func (s *Pass) noteLateData() {
	if reading := s.pool.Forecast; reading != nil && reading.SuggestedDelay > 0 {
		s.raise(condition.DataLate, fmt.Sprintf(
			"The newest values of the forecast's query keep changing after they are read. Set forecast.delay: %s.", model.Duration(reading.SuggestedDelay)))
	}
}

// noteWaitingPods names the pods on the hard affinity for which the pool has stopped holding nodes.
func (s *Pass) noteWaitingPods() {
	s.wakeAt(s.Seen.Waiting.RecheckAt)
	if stuck := s.Seen.Waiting.Stuck; len(stuck) > 0 {
		s.raise(condition.PodsCannotStart,
			"No more nodes are held for these pods, which wait for the image cache but did not start on the pool's nodes: "+condition.List(stuck, 5)+".")
	}
}
