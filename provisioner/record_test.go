package provisioner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/record"
)

func TestAChurningCountWritesFewEventsAndTheLastIsTrue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder := record.NewFakeRecorder(1000)
		var events scaleEvents
		for i := range 821 {
			events.add(scaleChange{from: i, to: i + 1, reason: "the floor"}, recorder)
			time.Sleep(30 * time.Millisecond)
		}
		time.Sleep(time.Hour)
		require.Len(t, recorder.Events, scaleEventBurst+1)
		for range scaleEventBurst {
			<-recorder.Events
		}
		assert.Equal(t, "Normal Scaled Scaled from 10 to 821 in 811 changes: the floor", <-recorder.Events)
	})
}
