package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

func (p *pass) proposeReading(reading Reading) {
	memory := p.before.Sources[reading.Source]
	proposal := Proposal{Source: reading.Source, Health: HealthOK, ObserveOnly: reading.ObserveOnly}
	if reading.Known {
		peaks := append(slices.Clone(memory.Peaks), Peak{memory.Total, p.now.UTC()})
		memory = SourceMemory{Total: reading.Total, InUse: reading.InUse, Peaks: peaks}
	} else if proposal.Health = p.unknown(reading.Source, reading.StaleAfter, &memory); proposal.Health == HealthStale {
		memory = SourceMemory{UnknownSince: memory.UnknownSince}
	} else if reading.InUseKnown {
		memory.InUse = reading.InUse
	}
	memory.Peaks = p.livePeaks(memory, reading.ScaleDownDelay)
	p.remember(reading.Source, memory)

	name := "the " + reading.Source
	if kind, own, named := strings.Cut(reading.Source, "/"); named {
		name = fmt.Sprintf("%s %q", kind, own)
	}
	name = cmp.Or(reading.Subject, name)
	proposal.Total, proposal.InUse = memory.Total, memory.InUse
	switch {
	case len(memory.Peaks) > 0:
		// The delay holds the total and not the difference, or arriving pods would be paid for twice.
		until := memory.Peaks[0].Ended.Add(reading.ScaleDownDelay)
		p.changesAt(until)
		proposal.Total = memory.Peaks[0].Total
		proposal.Reason = fmt.Sprintf("%s asked for %d, kept by scaleDownDelay until %s", name, proposal.Total, p.policy.clock(until))
	case reading.Known:
		proposal.Reason = fmt.Sprintf("%s asks for %d", name, proposal.Total)
	case proposal.Total > 0:
		proposal.Reason = fmt.Sprintf("%s has no answer, and last asked for %d", name, proposal.Total)
	default:
		proposal.Reason = fmt.Sprintf("%s has had no answer since %s", name, p.policy.clock(memory.UnknownSince))
	}
	p.propose(proposal)
}

// livePeaks keeps the peaks that are within the delay and above the present total.
func (p *pass) livePeaks(memory SourceMemory, delay time.Duration) []Peak {
	var live []Peak
	for _, peak := range memory.Peaks {
		peak.Ended = p.notAfterNow(peak.Ended)
		if peak.Total > memory.Total && peak.Ended.Add(delay).After(p.now) {
			live = append(live, peak)
		}
	}
	return live
}

// unknown notes in memory since when a source has been unknown, and says whether it has gone stale.
func (p *pass) unknown(source string, staleAfter time.Duration, memory *SourceMemory) Health {
	memory.UnknownSince = p.notAfterNow(p.before.Sources[source].UnknownSince)
	staleAt := memory.UnknownSince.Add(staleAfter)
	if !staleAt.After(p.now) {
		return HealthStale
	}
	p.changesAt(staleAt)
	return HealthUnknown
}

// notAfterNow stops a clock that was stepped back from stretching a delay. The zero time becomes now.
func (p *pass) notAfterNow(t time.Time) time.Time {
	return earliest(t, p.now.UTC())
}

func (p *pass) remember(source string, memory SourceMemory) {
	if memory.Total == 0 && memory.InUse == 0 && memory.UnknownSince.IsZero() && len(memory.Peaks) == 0 {
		return
	}
	if p.after.Sources == nil {
		p.after.Sources = map[string]SourceMemory{}
	}
	p.after.Sources[source] = memory
}
