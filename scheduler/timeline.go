package scheduler

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
)

// timeline is one of a pool's figures (nodeCount, floor or maxNodeCount) through time.
type timeline struct {
	name      string
	base      int
	figure    figureOf
	policy    Policy
	calendars map[string]Calendar
}

// segment is a stretch over which the same windows set a timeline, before lead time and delay.
type segment struct {
	Interval
	value int
	// windows names those that make up the value; base is set when the pool's own figure is part of it.
	windows []string
	base    bool
}

type phase int

const (
	current phase = iota
	ahead
	delayed
	ramping
)

// point is a timeline's value from one instant to the next point, lead time and delay included.
type point struct {
	at    time.Time
	cause *segment
	phase phase
	// target is the segment that a ramp leads to. The cause is then a copy, with the value reached so far.
	target *segment
}

func (p Policy) timelines(calendars map[string]Calendar) (nodeCount, floor, maxNodeCount timeline) {
	return timeline{"nodeCount", p.NodeCount, nodeCountOf, p, calendars},
		timeline{"floor", p.Floor, floorOf, p, calendars},
		timeline{"maxNodeCount", p.baseMaxNodeCount(), maxNodeCountOf, p, calendars}
}

func (t timeline) hasWindows() bool {
	return slices.ContainsFunc(t.policy.Windows, t.setBy)
}

// segments covers span without gaps.
func (t timeline) segments(span Interval) []segment {
	type edge struct {
		at     time.Time
		window int
		// value is nil where the window closes.
		value *int
	}
	var edges []edge
	for i, window := range t.policy.Windows {
		stretches := t.stretches(window, span)
		edges = slices.Grow(edges, 2*len(stretches))
		for j := range stretches {
			s := &stretches[j]
			edges = append(edges, edge{s.Start, i, &s.value})
			if j+1 == len(stretches) || stretches[j+1].Start.After(s.End) {
				edges = append(edges, edge{s.End, i, nil})
			}
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return a.at.Compare(b.at) })

	segments := make([]segment, 0, len(edges)+1)
	open := make([]*int, len(t.policy.Windows))
	for at := span.Start; at.Before(span.End); {
		for ; len(edges) > 0 && !edges[0].at.After(at); edges = edges[1:] {
			open[edges[0].window] = edges[0].value
		}
		next := t.combine(open)
		next.Interval = Interval{at, span.End}
		if len(edges) > 0 && edges[0].at.Before(span.End) {
			next.End = edges[0].at
		}
		segments, at = append(segments, next), next.End
	}
	return segments
}

// combine lets the best open window replace the pool's figure, and puts the added ones on top.
func (t timeline) combine(open []*int) segment {
	var best *Window
	bestValue := 0
	var result segment
	for i := range t.policy.Windows {
		window := &t.policy.Windows[i]
		switch {
		case open[i] == nil:
		case window.Add:
			result.value += *open[i]
			result.windows = append(result.windows, window.Name)
		case best == nil, window.Priority > best.Priority,
			window.Priority == best.Priority && *open[i] > bestValue:
			best, bestValue = window, *open[i]
		}
	}
	if best == nil {
		result.value += t.base
		result.base = t.base > 0 || len(result.windows) == 0
		return result
	}
	result.value += bestValue
	result.windows = slices.Insert(result.windows, 0, best.Name)
	return result
}

// points gives, for each instant t of span, the highest segment within [t-ScaleDownDelay, t+LeadTime].
func (t timeline) points(span Interval) []point {
	lead, delay := t.policy.LeadTime, t.policy.ScaleDownDelay
	segments := t.segments(Interval{span.Start.Add(-delay), span.End.Add(lead)})

	var points []point
	var candidates []*segment // within reach, in time order, each lower than the one before
	entering, present := 0, 0
	for at := span.Start; at.Before(span.End); {
		for ; entering < len(segments) && !segments[entering].Start.After(at.Add(lead)); entering++ {
			for len(candidates) > 0 && candidates[len(candidates)-1].value <= segments[entering].value {
				candidates = candidates[:len(candidates)-1]
			}
			candidates = append(candidates, &segments[entering])
		}
		for !candidates[0].End.Add(delay).After(at) {
			candidates = candidates[1:]
		}
		for !segments[present].End.After(at) {
			present++
		}

		next := pointAt(at, candidates[0], &segments[present])
		if last := len(points) - 1; last < 0 || !next.sameAs(points[last]) {
			points = append(points, next)
		}
		at = Earliest(segments[present].End, candidates[0].End.Add(delay))
		if entering < len(segments) {
			at = Earliest(at, segments[entering].Start.Add(-lead))
		}
	}
	return points
}

func pointAt(at time.Time, highest, present *segment) point {
	switch {
	case present.value == highest.value:
		return point{at: at, cause: present, phase: current}
	case highest.Start.After(at):
		return point{at: at, cause: highest, phase: ahead}
	default:
		return point{at: at, cause: highest, phase: delayed}
	}
}

// Earliest gives the earlier of two times, of which a zero one means never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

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
			last, at = next, Earliest(movesAt, plain.next())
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
		movesAt = Earliest(movesAt, time.Unix(at.Unix()+(missing+rate-1)/rate, 0))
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

// explain says, as a clause, where a point's value comes from.
func (t timeline) explain(p point) string {
	if p.phase == ramping {
		return fmt.Sprintf("%s, and the ramp has reached %d", t.explain(point{cause: p.target, phase: ahead}), p.cause.value)
	}
	var parts []string
	if p.cause.base {
		parts = append(parts, "the pool")
	}
	for _, name := range p.cause.windows {
		parts = append(parts, fmt.Sprintf("window %q", name))
	}
	verb := "asks for"
	if t.name == "floor" {
		verb = "sets a floor of"
	}
	clause := fmt.Sprintf("%s %s %d", strings.Join(parts, " plus "), verb, p.cause.value)
	switch p.phase {
	case ahead:
		return clause + " from " + t.policy.clock(p.cause.Start)
	case delayed:
		return clause + ", kept by scaleDownDelay until " + t.policy.clock(p.cause.End.Add(t.policy.ScaleDownDelay))
	default:
		return clause
	}
}

func (p Policy) clock(t time.Time) string {
	return t.In(p.zone()).Format("Mon 15:04 MST")
}

func sentence(clause string, cut *Cap) string {
	switch {
	case cut == nil:
	case cut.By == "suspended":
		clause = "the pool is suspended; otherwise " + clause
	default:
		clause += fmt.Sprintf(", cut to %d by %s", cut.Count, cut.By)
	}
	return strings.ToUpper(clause[:1]) + clause[1:] + "."
}
