package config

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
	year = 366 * day
)

var durationTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *([A-Za-zµμ]+) *`)

var durationUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
	"w": week, "week": week, "weeks": week,
}

// ParseDuration reads Go's durations, with d for 24 hours and w for 7 days as well: 90s, 1h30m, 1.5d, 2 weeks.
// A negative duration is an error, and so is any number but 0 without a unit.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimPrefix(strings.TrimSpace(text), "+")
	switch {
	case rest == "0":
		return 0, nil
	case strings.HasPrefix(rest, "-"):
		return 0, mistake{quoted(text) + " is negative", "write a duration such as 10m"}
	case decimalPattern.MatchString(rest) && len(rest) < 20:
		return 0, mistake{quoted(text) + " has no unit", fmt.Sprintf("write %[1]ss for seconds or %[1]sm for minutes", rest)}
	}
	var total time.Duration
	for {
		term := durationTerm.FindStringSubmatch(rest)
		// A capital M could be months.
		if term == nil || term[2] == "M" || durationUnits[strings.ToLower(term[2])] == 0 {
			return 0, mistake{quoted(text) + " is not a duration", "write numbers with the units s, m, h, d or w, such as 10m or 1h30m"}
		}
		length, fits := durationOf(term[1], durationUnits[strings.ToLower(term[2])])
		if !fits || length > math.MaxInt64-total {
			return 0, mistake{quoted(text) + " is too long", "write a duration of less than 290 years"}
		}
		if total, rest = total+length, rest[len(term[0]):]; rest == "" {
			return total, nil
		}
	}
}

// durationOf leaves the decimal to time.ParseDuration, which is exact where a float is not.
func durationOf(number string, unit time.Duration) (time.Duration, bool) {
	base := min(unit, time.Hour)
	suffix := strings.TrimPrefix(shortDuration(base), "1")
	length, err := time.ParseDuration(number + suffix)
	factor := int64(unit / base)
	return time.Duration(int64(length) * factor), err == nil && int64(length) <= math.MaxInt64/factor
}

// shortDuration writes 7d and 1h where time.Duration writes 168h0m0s and 1h0m0s.
func shortDuration(d time.Duration) string {
	switch {
	case d == 0 || d%time.Minute != 0:
		return d.String()
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
}
