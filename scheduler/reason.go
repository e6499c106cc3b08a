package scheduler

import (
	"fmt"
	"strings"
	"time"
)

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
