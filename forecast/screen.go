package forecast

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// A sample is doubted if it jumps to over outlierFactor times the credible level.
	outlierFactor = 5
	// After longestDoubt a new level is real. It outlasts an hour of bad values seen through a rate().
	longestDoubt  = 2 * time.Hour
	minDoubtSteps = 3
)

var (
	errDoubtedJump = fmt.Errorf("the value jumps to over %d times its usual peak, as after a counter reset", outlierFactor)
	errDoubtedZero = errors.New("the value drops from steady demand to 0, as after a missed scrape")
)

// screen finds the samples that are more likely faults of the metric than demand: a jump far above anything that has
// recurred, as from a counter reset, and a zero amid steady demand, as from a missed scrape. Both count as gaps.
type screen struct {
	options    Options
	doubtSteps int
	// credible is the highest level that has recurred or lasted, and previous lets a surge climb above it step by step.
	credible, previous float32
	// doubted keeps the samples for the next fit to judge again. The last run of them are one episode.
	doubted []Sample
	run     int
}

// screenHistory turns the doubted values of history, which ends at last, into gaps. The screen can go on from there.
func screenHistory(options Options, history []float32, last time.Time) *screen {
	s := &screen{
		options:    options,
		doubtSteps: max(minDoubtSteps, min(options.steps(longestDoubt), len(history)/4)),
		credible:   recurringLevel(history, min(options.steps(day/2), len(history)/4)),
	}
	for step, value := range history {
		if missing(value) {
			continue
		}
		sample := Sample{last.Add(time.Duration(step+1-len(history)) * options.Step), float64(value)}
		if s.check(history[:step], 0, sample) == nil {
			continue
		}
		if history[step] = float32(math.NaN()); s.lasted() {
			kept := len(s.doubted) - s.run
			restore(history, last, options.Step, s.doubted[kept:])
			s.doubted, s.run, s.credible = s.doubted[:kept], 0, max(s.credible, value)
		}
	}
	return s
}

// restore puts samples back into history, which ends at last.
func restore(history []float32, last time.Time, step time.Duration, samples []Sample) {
	for _, sample := range samples {
		if i := len(history) - 1 - int((last.Sub(sample.At)+step/2)/step); i >= 0 && i < len(history) {
			history[i] = float32(sample.Value)
		}
	}
}

// recurringLevel is the highest level that demand has reached twice, more than apart steps from each other.
func recurringLevel(history []float32, apart int) float32 {
	top := slices.Index(history, highestOf(history))
	return max(0, highestOf(history[:max(0, top-apart)]), highestOf(history[min(len(history), top+apart+1):]))
}

// check says why a sample is doubted, or returns nil. The sample comes after history and a gap of so many steps.
func (s *screen) check(history []float32, gap int, sample Sample) (doubt error) {
	if s.run > 0 && sample.At.Sub(s.doubted[len(s.doubted)-1].At) > time.Duration(s.doubtSteps)*s.options.Step {
		s.run = 0
	}
	switch value := float32(sample.Value); {
	case s.outlier(value):
		doubt = errDoubtedJump
	case value == 0 && s.steadyBefore(history, len(history)+gap, sample.At):
		doubt = errDoubtedZero
	default:
		// The lower values within a faulty stretch must not lift the level.
		if s.run == 0 {
			s.previous = value
		}
		return nil
	}
	s.doubted, s.run = append(s.doubted, sample), s.run+1
	return doubt
}

func (s *screen) outlier(value float32) bool {
	return s.credible > 0 && value > outlierFactor*max(s.credible, s.previous)
}

// jumpedBefore reports that the episode is a jump, and not the first. The next fit may find that it recurs.
func (s *screen) jumpedBefore() bool {
	jump := func(sample Sample) bool { return sample.Value > 0 }
	earlier := len(s.doubted) - s.run
	return jump(s.doubted[earlier]) && slices.ContainsFunc(s.doubted[:earlier], jump)
}

// forget drops the doubted samples from an instant on.
func (s *screen) forget(from time.Time) {
	for len(s.doubted) > 0 && !s.doubted[len(s.doubted)-1].At.Before(from) {
		s.doubted, s.run = s.doubted[:len(s.doubted)-1], max(0, s.run-1)
	}
}

// lasted reports that the episode has gone on for too long to be a fault.
func (s *screen) lasted() bool { return s.run >= s.doubtSteps }

// steadyBefore reports that demand was far from zero before a step, and around that time on the last day of the same kind.
func (s *screen) steadyBefore(history []float32, step int, at time.Time) bool {
	recent := history[max(0, len(history)-s.doubtSteps):]
	if slices.Contains(recent, 0) {
		return false
	}
	recent = slices.DeleteFunc(slices.Clone(recent), missing)
	changes := newAverage(len(recent))
	for i := 1; i < len(recent); i++ {
		changes.add(abs(recent[i] - recent[i-1]))
	}
	// Demand that moves by a quarter of itself each step may well touch zero.
	if len(recent) < 2 || float64(recent[len(recent)-1]) <= 4*changes.value {
		return false
	}
	calendar := days{options: s.options}
	calendar.moveTo(at)
	back := 1
	for back < 7 && calendar.off(back) != calendar.off(0) {
		back++
	}
	within := func(i int) int { return min(max(0, i), len(history)) }
	then := step - calendar.lag[back]
	return !slices.Contains(history[within(then-s.doubtSteps):within(then+s.doubtSteps)], 0)
}
