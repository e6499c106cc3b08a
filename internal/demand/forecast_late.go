package demand

import (
	"math"
	"time"
)

const (
	// Data is late once this many of the last lateSteps were wrong when they were first read.
	lateEvidence = 3
	lateSteps    = 10
	// lateChange is the share by which a value must change to count. Stores round and deduplicate.
	lateChange = 0.02
)

// lateData notes the steps whose values changed after they were read, by their Unix time.
type lateData map[int64]lateStep

// lateStep is a step's first and last value, and its age when that last changed. First is NaN if it had none.
type lateStep struct {
	first, last float64
	age         time.Duration
}

func (l lateData) note(step, now time.Time, before, after float64) {
	if earlier, changed := l[step.Unix()]; changed {
		before = earlier.first
	}
	l[step.Unix()] = lateStep{before, after, now.Sub(step)}
}

// suggestion is the delay after which the recent steps had their final values, or zero if few of them changed.
func (l lateData) suggestion(now time.Time, step time.Duration) (delay time.Duration) {
	wrong := 0
	for at, s := range l {
		if now.Sub(time.Unix(at, 0))-s.age > lateSteps*step {
			delete(l, at)
		} else if math.IsNaN(s.first) || math.Abs(s.last-s.first) > lateChange*s.last {
			wrong, delay = wrong+1, max(delay, s.age)
		}
	}
	if wrong < lateEvidence {
		return 0
	}
	// A poll comes a moment after its step, which is no part of the delay.
	return max(time.Second, delay.Round(min(step, 5*time.Second)))
}
