package provisioner

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
)

func anyNode(string) bool { return true }

// arrivals are nodes that were all needed at noon, and were warm as soon as they registered.
func arrivals(seconds ...int) (all []nodeTiming) {
	for i, s := range seconds {
		at := noon.Add(time.Duration(s) * time.Second)
		all = append(all, nodeTiming{node: fmt.Sprint(i), needed: noon, registered: at, warm: at})
	}
	return all
}

func TestTimeToWarm(t *testing.T) {
	var thirty []int
	for i := range 30 {
		thirty = append(thirty, i+1)
	}
	refused := arrivals(60, 100)
	refused[1].heldBack = true
	for name, test := range map[string]struct {
		observed []nodeTiming
		want     *TimeToWarm
	}{
		"sums up the latest nodes":                           {arrivals(thirty...), &TimeToWarm{28, 20, 20}},
		"keeps a slow node":                                  {arrivals(60, 62, 150), &TimeToWarm{150, 62, 3}},
		"leaves out nodes that came long after their peers":  {arrivals(60, 62, 400, 401, 402), &TimeToWarm{62, 60, 2}},
		"does not judge by one node that was on its way":     {arrivals(1, 60, 62), &TimeToWarm{62, 60, 3}},
		"leaves out a node that no launch could have needed": {arrivals(3600), nil},
		"leaves out a node that the autoscaler refused":      {refused, &TimeToWarm{60, 60, 1}},
	} {
		var w timings
		for range 2 {
			assert.Equal(t, test.want, w.timeToWarm(test.observed, anyNode), name)
		}
	}
}

func roomOn(room map[*cluster.Node]int, count int, created time.Time) {
	for range count {
		n := &cluster.Node{}
		n.Name, n.CreationTimestamp = fmt.Sprint(len(room)), metav1.NewTime(created)
		room[n] = 1
	}
}

func TestABufferThatStaysShortKeepsItsTimeToWarm(t *testing.T) {
	var w timings
	room := map[*cluster.Node]int{}
	w.fromRoom(room, 40, noon)
	roomOn(room, 30, noon.Add(50*time.Second))
	for _, after := range []time.Duration{time.Minute, 2 * time.Minute, time.Hour} {
		assert.Equal(t, &TimeToWarm{60, 60, 20}, w.timeToWarm(w.fromRoom(room, 10, noon.Add(after)), anyNode), after)
	}
	roomOn(room, 10, noon.Add(2*time.Hour))
	assert.Equal(t, &TimeToWarm{60, 60, 20}, w.timeToWarm(w.fromRoom(room, 0, noon.Add(2*time.Hour)), anyNode), "the maximum was raised")
}

func TestABufferThatIsAlwaysRefillingTimesEachNodeFromItsOwnNeed(t *testing.T) {
	var w timings
	var measured *TimeToWarm
	room := map[*cluster.Node]int{}
	for step := range 12 { // a node is needed every 30 s, and takes 60 s
		now := noon.Add(time.Duration(step) * 30 * time.Second)
		if step >= 2 {
			roomOn(room, 1, now)
			measured = w.timeToWarm(w.fromRoom(room, 1, now), anyNode)
		}
		w.fromRoom(room, min(step+1, 2), now)
	}
	assert.Equal(t, &TimeToWarm{60, 60, 10}, measured)
}

func TestAPlaceholderThatGotItsNodeFromAFinishedPodIsNoMeasure(t *testing.T) {
	n := &cluster.Node{ReadyAt: noon.Add(time.Minute)}
	boundAfter := func(wait time.Duration) *cluster.Pod {
		return &cluster.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(noon)}, Own: &cluster.Own{BoundAt: n.ReadyAt.Add(wait)}}
	}
	assert.False(t, (&view{}).waitedForRoom(boundAfter(10*time.Second), n))
	assert.True(t, (&view{}).waitedForRoom(boundAfter(4*time.Minute), n))
	assert.False(t, (&view{spec: gpuSpec()}).waitedForRoom(boundAfter(4*time.Minute), n), "a GPU's driver takes that long")
}

func TestAPlaceholderThatIsPassedOverDoesNotLengthenTheTimeToWarm(t *testing.T) {
	at := func(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }
	var w timings
	// Nodes take 40 s. The one that was launched for the older placeholder goes to the younger.
	assert.Equal(t, at(0), w.inOrder([]waiter{{"older", at(0), at(41)}, {"younger", at(20), at(40)}})["younger"])
	assert.Equal(t, at(20), w.inOrder([]waiter{{"older", at(0), at(60)}})["older"])
}
