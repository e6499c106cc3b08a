package advice

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAConditionGetsTheNearestEntry(t *testing.T) {
	assert.Contains(t, For("web", "Short", "Quota").Cause, "ResourceQuota")
	assert.Contains(t, For("web", "Short", "Other").Cause, "fewer warm placeholders")
	assert.Equal(t, Explanation{"Other", "Why", Error, unlisted.cause, unlisted.fix}, For("web", "Other", "Why"))
}

func TestACommandNamesThePool(t *testing.T) {
	assert.Contains(t, For("search.ci", "Overridden", "SetThroughAPI").Fix, "`forewarm reset search.ci`")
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
		assert.Equal(t, test.want, ForAll("web", conditions, 5*time.Minute, since.Add(test.age))[0].Severity, "%s for %s", test.reason, test.age)
	}
}
