package api

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/provisioner"
)

// WithCauseOfShortage adds to a line of progress why a pool lacks placeholders, if it does.
func WithCauseOfShortage(progress string, conditions []metav1.Condition) string {
	short := meta.FindStatusCondition(conditions, provisioner.ConditionShort)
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
