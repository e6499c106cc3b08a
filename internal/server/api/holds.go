package api

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/scheduler"
)

// HoldRequest asks for capacity. It has a NodeCount or a Floor.
type HoldRequest struct {
	ID          string `json:"id,omitempty" doc:"The same id replaces and renews a hold. Without one, POST makes one up."`
	NodeCount   *int   `json:"nodeCount,omitempty" doc:"Spare placeholders, on top of whatever runs. Give this or floor."`
	Floor       *int   `json:"floor,omitempty" doc:"A total, toward which real pods count."`
	TTL         string `json:"ttl" doc:"How long the hold lasts from startAt, or from now: 90m, 1h, 2d. At most maxHoldTTL."`
	StartAt     string `json:"startAt,omitempty" doc:"When the capacity is needed: RFC 3339, or +10m from now. The hold acts the pool's leadTime earlier."`
	PodSelector string `json:"podSelector,omitempty" doc:"The real pods of a floor, in kubectl's form. The default is the pool's."`
	Refill      *bool  `json:"refill,omitempty" doc:"False keeps a floor from buying capacity again as its pods finish."`
	Reason      string `json:"reason,omitempty" doc:"For people; at most 256 bytes."`
}

// HoldState is how far a hold has come.
type HoldState string

// The states of a hold.
const (
	// HoldScheduled does not act yet. Its figures are those foreseen for its start.
	HoldScheduled HoldState = "scheduled"
	HoldWarming   HoldState = "warming"
	// HoldCapped is in force, and is granted less than it wants.
	HoldCapped HoldState = "capped"
	HoldReady  HoldState = "ready"
	// HoldUnknown is stored, but the pool is frozen or its state cannot be seen.
	HoldUnknown HoldState = "unknown"
)

// Hold is an accepted request, and its share of the pool. Holds share the cap and the warm placeholders oldest first.
type Hold struct {
	Pool        string    `json:"pool"`
	ID          string    `json:"id"`
	NodeCount   int       `json:"nodeCount"`
	Floor       int       `json:"floor,omitempty"`
	PodSelector string    `json:"podSelector,omitempty"`
	Refill      bool      `json:"refill"`
	StartAt     time.Time `json:"startAt,omitzero"`
	ExpiresAt   time.Time `json:"expiresAt"`
	Reason      string    `json:"reason,omitempty"`
	AcceptedAt  time.Time `json:"acceptedAt"`
	By          string    `json:"by,omitempty"`

	State   HoldState      `json:"state" enum:"scheduled,warming,capped,ready,unknown"`
	Wanted  int            `json:"wanted" doc:"The nodeCount, or what real pods leave of the floor."`
	Granted *int           `json:"granted" doc:"What the pool's cap leaves of wanted. Null if that is not known."`
	Warm    *int           `json:"warm" doc:"How many of the granted placeholders are warm. Null if that is not known."`
	Ready   bool           `json:"ready" doc:"The hold is in force, all that it wants is warm, and the real pods that a floor counts on have nodes."`
	Cap     *scheduler.Cap `json:"cap,omitempty" doc:"What cuts the hold."`
	Message string         `json:"message" doc:"The state in a sentence."`

	Warnings []string `json:"warnings,omitempty" doc:"Why the hold may not have the effect that was meant. Only in the answer that accepts it."`
}

// HoldList is a pool's holds that have not expired, oldest first.
type HoldList struct {
	Holds []Hold `json:"holds"`
}

// Release answers the release of a hold.
type Release struct {
	Pool     string   `json:"pool"`
	ID       string   `json:"id"`
	Released bool     `json:"released" doc:"False if there was no such hold."`
	Warnings []string `json:"warnings,omitempty" doc:"Why the release may not have the effect that was meant."`
}

// Notification is the part of Alertmanager's webhook message that is read. Other fields are accepted.
type Notification struct {
	Alerts          []Alert `json:"alerts"`
	TruncatedAlerts int     `json:"truncatedAlerts,omitempty"`
}

// Alert asks for a hold through forewarm_pool and forewarm_node_count in its labels or annotations.
type Alert struct {
	Status      string            `json:"status" enum:"firing,resolved"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Fingerprint string            `json:"fingerprint,omitempty"`
}

// Receipt says what became of a notification's alerts.
type Receipt struct {
	Held     int      `json:"held"`
	Released int      `json:"released"`
	Ignored  int      `json:"ignored" doc:"Alerts that name no pool."`
	Refused  []string `json:"refused" doc:"Why, for each of the first 20 alerts that were refused."`
	Warnings []string `json:"warnings,omitempty" doc:"Why each of the first 20 frozen pools is frozen."`
}

// WithCauseOfShortage adds to a line of progress why a pool lacks placeholders, if it does.
func WithCauseOfShortage(progress string, conditions []metav1.Condition) string {
	short := condition.Short.In(conditions)
	if short == nil {
		return progress
	}
	// The message starts with the pool's own progress.
	cause := short.Message
	if _, rest, found := strings.Cut(cause, ": "); found {
		cause = rest
	}
	return fmt.Sprintf("%s %s: %.300s", progress, short.Reason, cause)
}
