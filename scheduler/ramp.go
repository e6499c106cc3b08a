package scheduler

import (
	"iter"
	"slices"
	"time"
)

// rampedPoints is points with each rise spread evenly over the policy's Ramp. A ramp ends where the rise would
// have been, so it never lowers a value. It is a sequence because a large rise has a point for each placeholder.
func (t timeline) rampedPoints(span Interval) iter.Seq[point] {
	length := t.policy.Ramp.Truncate(time.Second)
	if length <= 0 {
		return slices.Values(t.points(span))
	}
	points := t.points(Interval{span.Start, span.End.Add(length)})
	return func(yield func(point) bool) {
		plain := cursor(points)
		changes := cursor(slices.CompactFunc(slices.Clone(points), func(a, b point) bool { return a.cause.value == b.cause.value }))
		var last point
		for at := span.Start; !at.IsZero() && at.Before(span.End); {
			present := plain.seek(at)
			changes.seek(at)
			next, movesAt := ramp(present, changes[1:], at, length)
			if !next.sameAs(last) && !yield(next) {
				return
			}
			last, at = next, earliest(movesAt, plain.next())
		}
	}
}

// ramp adds to present its share of the rises that come within length, and says when that share may next move.
// A rise counts only above everything before it, so that a dip on the way is not made up for twice.
func ramp(present point, changes []point, at time.Time, length time.Duration) (result point, movesAt time.Time) {
	seconds := int64(length / time.Second)
	// progress is in placeholder-seconds, and grows by rate each second.
	var progress, rate int64
	target := present.cause
	for _, change := range changes {
		left := change.at.Unix() - at.Unix()
		if left > seconds {
			movesAt = time.Unix(change.at.Unix()-seconds, 0)
			break
		}
		if rise := int64(change.cause.value - target.value); rise > 0 {
			progress, rate, target = progress+rise*(seconds-left), rate+rise, change.cause
		}
	}
	if rate > 0 {
		missing := seconds - progress%seconds
		movesAt = earliest(movesAt, time.Unix(at.Unix()+(missing+rate-1)/rate, 0))
	}
	present.at = at
	if progress < seconds {
		return present, movesAt
	}
	reached := *target
	reached.value = present.cause.value + int(progress/seconds)
	return point{at: at, cause: &reached, phase: ramping, target: target}, movesAt
}

func (p point) sameAs(other point) bool {
	if p.phase == ramping {
		return p.target == other.target && p.cause.value == other.cause.value
	}
	return p.cause == other.cause && p.phase == other.phase
}
