package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStartsAreWarmColdOrSaved(t *testing.T) {
	at := time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	pod := func(node string, worth float64, wait time.Duration) Start {
		return Start{Node: node, Worth: worth, Created: at, Started: at.Add(wait), NodeReady: at.Add(-time.Hour)}
	}
	newNode, pulling, besidePull := pod("new", 1, time.Minute), pod("n0", 1, 9*time.Second), pod("other", 1, time.Second)
	newNode.NodeReady, pulling.ImagesReady, besidePull.ImagesReady = at.Add(50*time.Second), at.Add(8*time.Second), at.Add(time.Minute)
	third := pod("n0", 1.0/3, 0)
	// The placeholder on n0 has just gone, and the one on n1 stays.
	for name, c := range map[string]struct {
		starts            []Start
		after             time.Duration
		warm, cold, saved int32
	}{
		"in a placeholder's room":           {starts: []Start{pod("n0", 1, 0)}, warm: 1, saved: 1},
		"three share it, and not a fourth":  {starts: []Start{third, third, third, third}, warm: 4, saved: 3},
		"beside a placeholder":              {starts: []Start{pod("n1", 0.1, 0)}, warm: 1},
		"long after the placeholder went":   {starts: []Start{pod("n0", 1, 0)}, after: time.Hour, warm: 1},
		"with no requests":                  {starts: []Start{pod("n0", 0, 0)}, warm: 1},
		"on a new node":                     {starts: []Start{newNode}, cold: 1},
		"after the images":                  {starts: []Start{pulling}, cold: 1},
		"at once, while images were pulled": {starts: []Start{besidePull}, warm: 1},
		"before the pool was made":          {starts: []Start{{Node: "n0", Created: at.Add(-2 * time.Hour), Started: at.Add(-2 * time.Hour)}}},
	} {
		w := newWorld(t, "UTC", "2027-01-04 08:00")
		l, seen := w.restart(w.wall), holding(w.wall, w.wall)
		seen.TimeToWarm = 90
		l.Observe("web", seen)
		w.pass(time.Hour)
		seen.Placeholders = seen.Placeholders[1:]
		l.Observe("web", seen)
		w.pass(c.after)
		for i, start := range c.starts {
			start.ID = fmt.Sprint(i)
			seen.Starts = append(seen.Starts, start, start)
		}
		l.Observe("web", seen)

		got := total(l)
		assert.Equal(t, []int32{c.warm, c.cold, c.saved}, []int32{got.WarmStarts, got.ColdStarts, got.SavedStarts}, name)
		assert.InDelta(t, 90*c.saved, got.SavedSeconds, 0, name)
		tally, _ := l.View().Tally("web")
		assert.EqualValues(t, []uint64{uint64(c.warm), uint64(c.cold), uint64(c.saved)}, []uint64{tally.Warm.Count, tally.Cold.Count, tally.Saved}, name)
	}
}

func TestABurstLargerThanTheStoredListIsCountedOnce(t *testing.T) {
	w := newWorld(t, "UTC", "2027-01-04 08:00")
	seen := holding()
	w.restart(w.wall).Observe("web", seen)
	for i := range 2 * storedIDs {
		at := w.wall.Add(time.Duration(i/1000) * time.Second)
		seen.Starts = append(seen.Starts, Start{ID: fmt.Sprint(i), Created: at, Started: at})
	}
	w.pass(time.Minute)
	w.leader.Observe("web", seen)
	w.flush()
	w.restart(w.wall).Observe("web", seen)
	assert.EqualValues(t, 2*storedIDs, total(w.leader).WarmStarts)
}
