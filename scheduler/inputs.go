package scheduler

import "time"

// Inputs is what has been observed outside the policy.
type Inputs struct {
	// Calendars lacks those that have not loaded, or has a PartialCalendar for them.
	Calendars map[string]Calendar
	// RealPods is in placeholders' worth, by Hold.Selector; "" is the pool's own. A missing key is unknown.
	RealPods map[string]int
	// PodGroups divides the same pods by the selectors that they match. Without it, selectors are taken not to overlap.
	PodGroups []PodGroup
	Readings  []Reading
	Holds     []Hold
	// Current is the count now in the cluster. It is kept while a calendar or the real pods are unknown.
	Current int

	// Caps are set from outside the policy, such as the pool's part of a cap that several pools share.
	Caps []Cap
	// NoRise, if not empty, keeps the count at or below Current. It is the sentence that says why.
	NoRise string
	// NoFall, if not empty, lets only a cap take the count below Current. It is the sentence that says why.
	NoFall string
}

// Reading is the latest word of a source that is not a timeline: a trigger, a forecast or a percentage.
type Reading struct {
	// Source names it in proposals and in Memory.
	Source string
	// Subject names it in sentences. The default is made from Source.
	Subject string
	// Known is false while the source is loading or failing; Total and InUse are then ignored.
	Known bool
	Total int
	InUse int
	// InUseKnown makes InUse count even while Known is false, against the last good Total.
	InUseKnown bool

	ScaleDownDelay time.Duration
	StaleAfter     time.Duration
	ObserveOnly    bool
}

// Hold is a request for capacity, which acts from the policy's LeadTime before its Start.
type Hold struct {
	ID string
	// Interval has a zero Start if the hold acts at once.
	Interval
	NodeCount int
	Floor     int
	// Selector is the key in Inputs.RealPods of the pods that count toward Floor.
	Selector string
	// NoRefill subtracts the most real pods seen so far, so that a finished batch is not bought again.
	NoRefill bool
}

// Memory is what Decide carries from one call to the next. The zero value is empty. Its JSON form is stable.
type Memory struct {
	Sources map[string]SourceMemory `json:"sources,omitempty"`
	// MostPods is the most real pods seen by each hold that does not refill, under its id and selector,
	// and by each such window, under its occurrence.
	MostPods map[string]int `json:"mostPods,omitempty"`
}

// SourceMemory is one source's last good figures, and the higher totals that a delay still keeps.
type SourceMemory struct {
	Total int `json:"total,omitempty"`
	InUse int `json:"inUse,omitempty"`
	// UnknownSince is kept rather than the last good instant, so that a steady source changes nothing.
	UnknownSince time.Time `json:"unknownSince,omitzero"`
	// Peaks runs from the highest and oldest down.
	Peaks []Peak `json:"peaks,omitempty"`
}

// Peak is a total that a source gave until Ended.
type Peak struct {
	Total int       `json:"total"`
	Ended time.Time `json:"ended"`
}
