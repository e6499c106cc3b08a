package forecast

import "math"

// highestOf passes over gaps. It is negative if there is nothing else.
func highestOf(values []float32) float32 {
	highest := float32(-1)
	for _, value := range values {
		if value > highest {
			highest = value
		}
	}
	return highest
}

// risesOf returns how far the peak of each step's horizon lay above its demand, and the mean size of that.
func risesOf(history []float32, horizon int) (rises []float64, unit float64) {
	rises = make([]float64, 0, len(history))
	for step, value := range history[:max(0, len(history)-horizon)] {
		if peak := highestOf(history[step+1:][:horizon]); peak >= 0 && !missing(value) {
			rises = append(rises, float64(peak-value))
			unit += abs(peak - value)
		}
	}
	return rises, unit / float64(max(1, len(rises)))
}

func fractional(value float32) bool {
	return !missing(value) && value != float32(math.Round(float64(value)))
}
