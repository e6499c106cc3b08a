package scheduler

import "time"

// Decision is a pool's count and the reasons for it.
type Decision struct {
	Count     int        `json:"count"`
	Proposals []Proposal `json:"proposals"`
	// Winner is the source of the largest request; it is empty when nothing asks for any.
	Winner string `json:"winner,omitempty"`
	// Request is what the pool would have without Inputs.Caps. A shared cap is divided by it.
	Request int `json:"-"`
	// MaxCount is the most that any source could be granted now.
	MaxCount int `json:"maxCount"`
	// Cap is set when the winner was cut.
	Cap    *Cap   `json:"cap,omitempty"`
	Reason string `json:"reason"`
	// NextChange is when time alone next moves a proposal or the cap; zero is not within a year.
	NextChange time.Time `json:"nextChange,omitzero"`
	// ValidUntil is when to decide again. It comes before NextChange if only the wording changes.
	ValidUntil time.Time `json:"-"`
	// HoldCounts is what each hold in force asks for, by id. Real pods count toward the earlier of Inputs.Holds first.
	HoldCounts map[string]int `json:"-"`
}

// Proposal is what one source asks for.
type Proposal struct {
	// Source is nodeCount, floor, holds, calendars, or the Source of a Reading.
	Source string `json:"source"`
	Total  int    `json:"total"`
	InUse  int    `json:"inUse"`
	// Count is Total less InUse, and never below zero.
	Count  int    `json:"count"`
	Health Health `json:"health"`
	// ObserveOnly marks a proposal that is shown but cannot win.
	ObserveOnly bool   `json:"observeOnly,omitempty"`
	Reason      string `json:"reason"`
}

// Health says how far a proposal's figures can be trusted.
type Health string

// A source is HealthUnknown while it is loading or failing, and keeps its last good figures.
// After its StaleAfter it is HealthStale, and asks for nothing.
const (
	HealthOK      Health = "ok"
	HealthUnknown Health = "unknown"
	HealthStale   Health = "stale"
)
