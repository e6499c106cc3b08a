package forecast

import "math"

// findCycle returns the lag, in steps, at which the changes in demand best repeat themselves.
// It finds what the hour, the day and the week do not cover: a job every 7, 45 or 240 minutes.
func findCycle(history []float32, shortest, longest int) int {
	history = history[max(0, len(history)-6*longest):]
	longest = min(longest, len(history)/3)
	changes := make([]float64, len(history))
	for i := 1; i < len(history); i++ {
		if change := float64(history[i] - history[i-1]); !math.IsNaN(change) {
			// The root keeps one huge burst from drowning many ordinary ones.
			changes[i] = math.Copysign(math.Sqrt(math.Abs(change)), change)
		}
	}
	likeness := make([]float64, 2*longest+1)
	for lag := shortest; lag < len(likeness); lag++ {
		likeness[lag] = dot(changes[lag:], changes) / float64(len(changes)-lag)
	}
	best, bestScore := shortest, 0.0
	for lag := shortest; lag <= longest; lag++ {
		// A multiple of the cycle repeats as well as the cycle does, so a longer lag must be clearly better.
		if score := likeness[lag] + likeness[2*lag]; score > 1.1*bestScore {
			best, bestScore = lag, score
		}
	}
	return best
}
