package demand

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/forewarm/forewarm/forecast"
)

// forecastHistory is a query's values at each step, with NaN where there is none.
type forecastHistory struct {
	step   time.Duration
	first  time.Time
	values []float64
	// resets tells a model that what it has learnt from is gone.
	resets int
}

func (h *forecastHistory) reset(step time.Duration) {
	*h = forecastHistory{step: step, resets: h.resets + 1}
}

func (h *forecastHistory) at(index int) time.Time { return h.first.Add(time.Duration(index) * h.step) }

// set stores a sample, and returns the value that its step had, or NaN.
func (h *forecastHistory) set(sample forecast.Sample) (before float64) {
	if len(h.values) == 0 {
		h.first = sample.At
	}
	for sample.At.Before(h.first) {
		h.first, h.values = h.at(-1), slices.Insert(h.values, 0, math.NaN())
	}
	for !h.at(len(h.values)).After(sample.At) {
		h.values = append(h.values, math.NaN())
	}
	i := h.index(sample.At)
	before, h.values[i] = h.values[i], sample.Value
	return before
}

func (h *forecastHistory) dropBefore(oldest time.Time) {
	count := h.index(oldest)
	h.first, h.values = h.at(count), h.values[count:]
}

// index is that of the first step at or after an instant.
func (h *forecastHistory) index(at time.Time) int {
	if !at.After(h.first) {
		return 0
	}
	return int(min((at.Sub(h.first)-1)/h.step+1, time.Duration(len(h.values))))
}

// since returns the usable samples at or after an instant.
func (h *forecastHistory) since(from time.Time) []forecast.Sample {
	start := h.index(from)
	samples := make([]forecast.Sample, 0, len(h.values)-start)
	for i, value := range h.values[start:] {
		samples = append(samples, forecast.Sample{At: h.at(start + i), Value: value})
	}
	return slices.DeleteFunc(samples, func(sample forecast.Sample) bool { return sample.Check() != nil })
}

// problemAt says why the history does not end with a usable value at the given step.
func (h *forecastHistory) problemAt(step time.Time) error {
	last := len(h.values) - 1
	if last < 0 || h.at(last).Before(step) {
		return errForecastNoData
	}
	if err := (forecast.Sample{Value: h.values[last]}).Check(); err != nil {
		return fmt.Errorf("the query's answer is of no use: %w", err)
	}
	return nil
}
