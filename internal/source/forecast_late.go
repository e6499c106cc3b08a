package source

import (
	"math"
	"slices"
	"time"
)

const (
	// Data is late once this many of the last lateSteps were wrong when they were first read.
	lateEvidence = 3
	lateSteps    = 10
	// lateChange is the share by which a value must change to count. Stores round and deduplicate.
	lateChange = 0.02
)

// lateData notes the steps whose values changed after they were read.
type lateData struct{ changes []lateStep }

// lateStep is a step, and how old it was when its value last changed.
type lateStep struct {
	at  time.Time
	age time.Duration
}

// note takes NaN for a step that had no value.
func (l *lateData) note(step, now time.Time, before, after float64) {
	if math.Abs(after-before) <= lateChange*max(before, after) {
		return
	}
	l.changes = slices.DeleteFunc(l.changes, func(change lateStep) bool { return change.at.Equal(step) })
	l.changes = append(l.changes, lateStep{step, now.Sub(step)})
}

// suggestion is the delay after which the recent steps had their final values, or zero if few of them changed.
func (l *lateData) suggestion(now time.Time, step time.Duration) (delay time.Duration) {
	l.changes = slices.DeleteFunc(l.changes, func(change lateStep) bool {
		return now.Sub(change.at.Add(change.age)) > lateSteps*step
	})
	if len(l.changes) < lateEvidence {
		return 0
	}
	for _, change := range l.changes {
		delay = max(delay, change.age)
	}
	// A poll comes a moment after its step, which is no part of the delay.
	return max(time.Second, delay.Round(min(step, 5*time.Second)))
}
