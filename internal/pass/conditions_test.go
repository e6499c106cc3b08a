package pass

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/forewarm/forewarm/internal/demand"
)

func TestLateDataRaisesAConditionThatNamesTheDelay(t *testing.T) {
	w := play(t, nil)
	w.settle(fileWith("nodeCount: 1"))
	assert.Empty(t, w.out.Snapshot.Status.Conditions)
	w.in.Seen.Forecast = &demand.ForecastReading{Known: true, SuggestedDelay: time.Minute}
	assert.Contains(t, w.pass(), "DataLate")
	assert.Contains(t, w.out.Snapshot.Status.Conditions[0].Message, "Set forecast.delay: 1m.")
}

func TestARemovedPoolSaysWhenItsObjectsAreOutOfSight(t *testing.T) {
	w := play(t, nil)
	w.settle(fileWith("nodeCount: 1"), hold(1, time.Hour))
	w.settle(fileWithout)
	assert.NotContains(t, w.out.Snapshot.Status.Conditions[0].Message, "doctor")
	w.settle(restart, func(w *world) { w.in.Current, w.in.HasObjects = 0, false })
	assert.Contains(t, w.out.Snapshot.Status.Conditions[0].Message, "Objects in any other namespace stay")
}
