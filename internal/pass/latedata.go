package pass

import (
	"fmt"

	"github.com/prometheus/common/model"

	"github.com/forewarm/forewarm/internal/snapshot"
)

func (s *step) noteLateData() {
	if reading := s.pool.Forecast; reading != nil && reading.SuggestedDelay > 0 {
		s.conditions.add(snapshot.ConditionDataLate, "SamplesChange", fmt.Sprintf(
			"The newest values of the forecast's query keep changing after they are read. Set forecast.delay: %s.", model.Duration(reading.SuggestedDelay)))
	}
}
