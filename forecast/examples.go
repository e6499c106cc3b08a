package forecast

import (
	"math"
	"math/rand/v2"
	"time"
)

const (
	// minExamples is the fewest from which anything but a fixed headroom is learnt.
	minExamples = 30
	// maxExamples is about the most that a fit takes. Neighbouring steps say much the same.
	maxExamples     = 6000
	exampleHalfLife = 8 * day
)

// example is a row to learn from. The weights of a set have a mean of one.
type example struct {
	row
	weight float64
}

// collectExamples walks the tracker through history, which ends at last. It favours recent steps.
func collectExamples(t *tracker, history []float32, last time.Time, random *rand.Rand) (examples []example, present *row) {
	halfLife := float64(t.options.steps(exampleHalfLife))
	recency := func(step int) float64 { return math.Exp2(float64(step-len(history)) / halfLife) }
	share := maxExamples / (halfLife / math.Ln2 * (1 - recency(0)))
	examples = make([]example, 0, min(len(history), maxExamples*21/20))
	// The first steps have no yesterday to look back to, so they say little about later ones.
	settledIn := min(t.options.steps(day), len(history)/4)
	total := 0.0
	for step, value := range history {
		var settled *row
		present, settled = t.advance(last.Add(time.Duration(step+1-len(history))*t.options.Step), value)
		if settled == nil || step < settledIn {
			continue
		}
		if chance := share * recency(step); random.Float64() < chance {
			// Costs grow with the scale, but weighing by all of it would let a few busy steps decide.
			weight := max(1, chance) * math.Pow(settled.scale/t.unit, 0.75)
			examples = append(examples, example{*settled, weight})
			total += weight
		}
	}
	for i := range examples {
		examples[i].weight *= float64(len(examples)) / total
	}
	return examples, present
}

// residualsOf returns how far each example's peak lay above the expected one.
func residualsOf(examples []example) []float64 {
	residuals := make([]float64, len(examples))
	for i := range examples {
		residuals[i] = examples[i].rise - examples[i].expected
	}
	return residuals
}
