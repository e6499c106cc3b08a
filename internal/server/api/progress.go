package api

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/condition"
)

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
