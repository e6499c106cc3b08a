package ledger

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

// Terms say how a pool's time is booked.
type Terms struct {
	Team string `json:"team,omitempty"`
	// Price is that of one placeholder for an hour; nil is unknown.
	Price *float64 `json:"price,omitempty"`
	// CountsStarts is set while the pool's real pods are watched.
	CountsStarts bool `json:"countsStarts,omitempty"`
}

func (t Terms) equal(other Terms) bool {
	return t.Team == other.Team && ptr.Equal(t.Price, other.Price) && t.CountsStarts == other.CountsStarts
}

// Meter is the rate at which a pool has been spending since an instant. Whoever reads it adds the time since then,
// so a pool at rest needs no write, and a successor carries on where the last write stopped.
type Meter struct {
	// Opened is when the pool was first seen.
	Opened time.Time `json:"opened"`
	Since  time.Time `json:"since"`
	Count  int       `json:"count"`
	// Unscheduled is the part of Count beyond what the schedule asks for.
	Unscheduled int `json:"unscheduled,omitempty"`
	Terms
	// TimeToWarm is the latest measured, in seconds, or zero.
	TimeToWarm float64 `json:"timeToWarm,omitempty"`
}

func (m Meter) sameRate(other Meter) bool {
	return m.Count == other.Count && m.Unscheduled == other.Unscheduled && m.equal(other.Terms) && m.TimeToWarm == other.TimeToWarm
}

// Empty is the totals of no time, which still say what is known of the pool.
func (m Meter) Empty() Totals { return Totals{HasCost: m.Price != nil, HasStarts: m.CountsStarts} }

// over is what the meter runs up in a length of time.
func (m Meter) over(length time.Duration) Totals {
	totals := m.Empty()
	totals.Seconds, totals.UnscheduledSeconds = length.Seconds()*float64(m.Count), length.Seconds()*float64(m.Unscheduled)
	if m.Price != nil {
		totals.Cost = *m.Price * totals.Seconds / time.Hour.Seconds()
	} else {
		totals.UnpricedSeconds = totals.Seconds
	}
	return totals
}

// accrued is what the meter has run up by an instant, with an entry for each day.
func (m Meter) accrued(until time.Time, zone *time.Location) (entries []Entry) {
	if m.Count == 0 {
		return nil
	}
	for from, day := m.Since, DayOf(m.Since, zone); from.Before(until); day++ {
		end := clamp(Days{day, day}.In(zone).End, from, until)
		entries, from = append(entries, Entry{day, m.Team, m.over(end.Sub(from))}), end
	}
	return entries
}

// reconstructed is accrued for a meter that nobody has watched since lastSeen, corrected by what the cluster shows now.
// It is false if the cluster shows no change. Gone counts the metered placeholders that are no longer there.
func (m Meter) reconstructed(seen Observation, lastSeen, now time.Time, zone *time.Location) (entries []Entry, gone int, changed bool) {
	one := func(from, until time.Time) {
		part := m
		part.Since, part.Count, part.Unscheduled = clamp(from, m.Since, now), 1, 0
		entries = append(entries, part.accrued(clamp(until, m.Since, now), zone)...)
	}
	stayed := m
	stayed.Count = 0
	var replacedAt []time.Time
	for _, placeholder := range seen.Placeholders {
		if placeholder.Created.After(m.Since) {
			replacedAt = append(replacedAt, placeholder.Created)
		}
		switch {
		case placeholder.Node == "":
		case placeholder.Bound.After(m.Since):
			changed = true
			one(placeholder.Bound, now)
		case stayed.Count < m.Count:
			stayed.Count++
		default: // older than the meter, which lacks it
			changed = true
			one(lastSeen, now)
		}
	}
	// A ReplicaSet replaces a placeholder at once, so a new one's age tells when an old one went.
	// One that has no replacement was there for as long as a daemon was.
	slices.SortFunc(replacedAt, time.Time.Compare)
	gone = m.Count - stayed.Count
	for i := range gone {
		if i < len(replacedAt) {
			one(m.Since, replacedAt[i])
		} else {
			one(m.Since, lastSeen)
		}
	}
	stayed.Unscheduled = min(m.Unscheduled, stayed.Count)
	return append(entries, stayed.accrued(now, zone)...), gone, changed || gone > 0
}

func clamp(at, earliest, latest time.Time) time.Time {
	if at.After(latest) {
		at = latest
	}
	if at.Before(earliest) {
		at = earliest
	}
	return at
}
