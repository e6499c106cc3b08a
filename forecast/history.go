package forecast

import (
	"math"
	"slices"
)

// sustained is how many steps in a row make a level real, however high it is.
const sustained = 8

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

// ceilingOf is ten times the highest level that demand has sustained, or has reached on two separate occasions.
func ceilingOf(history []float32, stepsPerDay int) float32 {
	var highest, credible float32
	for block := range slices.Chunk(history, max(1, min(stepsPerDay, len(history)/4))) {
		peak := highestOf(block)
		highest, credible = max(highest, peak), max(credible, min(highest, peak))
	}
	for end := len(history); end >= sustained; end -= sustained {
		if level := slices.Min(history[end-sustained : end]); level > credible {
			credible = level
		}
	}
	if credible == 0 {
		return maxDemand
	}
	return 10 * credible
}

// outgrown reports that demand has lately sustained a level above the ceiling.
func outgrown(history []float32, ceiling float32) bool {
	return len(history) >= sustained && slices.Min(history[len(history)-sustained:]) > ceiling
}

func fractional(value float32) bool {
	return !missing(value) && value != float32(math.Round(float64(value)))
}
