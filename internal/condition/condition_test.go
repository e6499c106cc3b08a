package condition

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAConditionGetsTheNearestAdvice(t *testing.T) {
	explained := ExplainAll("web", []metav1.Condition{{Type: "Short", Reason: "Quota"}, {Type: "Short", Reason: "Other"}, {Type: "Other", Reason: "Why"}}, 0, time.Time{})
	assert.Contains(t, explained[0].Cause, "ResourceQuota")
	assert.Contains(t, explained[1].Cause, "fewer warm placeholders")
	assert.Equal(t, Explanation{"Other", "Why", Error, unlisted.cause, unlisted.fix}, explained[2])
}

func TestAListHasEachTypeOnce(t *testing.T) {
	var list []metav1.Condition
	for _, problem := range []Problem{PodsFailing.With("No pods."), {}, CalendarFailing.With("No calendar.")} {
		problem.AddTo(&list)
	}
	assert.Equal(t, []metav1.Condition{{Type: "SourceFailing", Status: "True", Reason: "Pods", Message: "No pods. No calendar."}}, list)
}

func TestACommandNamesThePool(t *testing.T) {
	assert.Contains(t, Overridden.Explain("search.ci").Fix, "`forewarm reset search.ci`")
}

func TestOnlyAWaitForNodesIsNormalDuringTheLeadTime(t *testing.T) {
	since := metav1.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC)
	for _, test := range []struct {
		reason string
		age    time.Duration
		want   Severity
	}{
		{"Unschedulable", 5*time.Minute - time.Second, Waiting},
		{"Unschedulable", 5 * time.Minute, Error},
		{"Quota", 0, Error},
	} {
		conditions := []metav1.Condition{{Type: "Short", Reason: test.reason, LastTransitionTime: since}}
		assert.Equal(t, test.want, ExplainAll("web", conditions, 5*time.Minute, since.Add(test.age))[0].Severity, "%s for %s", test.reason, test.age)
	}
}
