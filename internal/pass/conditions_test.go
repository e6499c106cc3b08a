package pass

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/forewarm/forewarm/internal/source"
)

func TestLateDataRaisesAConditionThatNamesTheDelay(t *testing.T) {
	w := play(t, nil)
	w.settle(fileWith("nodeCount: 1"))
	assert.Empty(t, w.out.Snapshot.Status.Conditions)
	w.in.Seen.Forecast = &source.ForecastReading{Known: true, SuggestedDelay: time.Minute}
	assert.Contains(t, w.pass(), "DataLate")
	assert.Contains(t, w.out.Snapshot.Status.Conditions[0].Message, "Set forecast.delay: 1m.")
}
