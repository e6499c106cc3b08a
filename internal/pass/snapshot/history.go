package snapshot

import (
	"math"
	"time"
)

const (
	historyLength = 24 * time.Hour
	// Changes closer than this share a sample, which keeps a day of a busy pool to 140 kB.
	historyStep = 15 * time.Second
)

// Sample holds from its instant until the next sample's. A figure that was not known is NaN.
type Sample struct {
	Unix                        int64
	Wanted, Warm, Demand, Bound float32
}

// track is a pool's latest snapshot, and what is kept of the earlier ones.
type track struct {
	pool    *Pool
	samples []Sample
}

func (t *track) record(next Sample) {
	// A clock that was stepped back has left samples in the future.
	for len(t.samples) > 0 && t.samples[len(t.samples)-1].Unix > next.Unix {
		t.samples = t.samples[:len(t.samples)-1]
	}
	step, last := int64(historyStep.Seconds()), len(t.samples)-1
	switch {
	case last >= 0 && t.samples[last].sameFigures(next):
	case last >= 0 && t.samples[last].Unix/step == next.Unix/step:
		t.samples[last] = next
	default:
		t.samples = append(t.samples, next)
	}
	for len(t.samples) > 1 && t.samples[1].Unix <= next.Unix-int64(historyLength.Seconds()) {
		t.samples = t.samples[1:]
	}
}

func sampleOf(pool *Pool) Sample {
	unknown := float32(math.NaN())
	sample := Sample{Unix: pool.At.Unix(), Wanted: float32(pool.Status.DesiredPods), Warm: unknown, Demand: unknown, Bound: unknown}
	if pool.Status.Known {
		sample.Warm = float32(pool.Status.Warm)
	}
	if reading := pool.Forecast; reading != nil && reading.Known {
		sample.Demand, sample.Bound = finite(reading.Demand), finite(reading.Bound)
	}
	return sample
}

func finite(value float64) float32 { return float32(min(value, math.MaxFloat32)) }

// sameFigures compares bits, because NaN does not equal itself.
func (s Sample) sameFigures(other Sample) bool {
	same := func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }
	return same(s.Wanted, other.Wanted) && same(s.Warm, other.Warm) && same(s.Demand, other.Demand) && same(s.Bound, other.Bound)
}
