package server

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/server/api"
)

const hook = "/hooks/alertmanager"

func firing(name, pool, count string) string {
	return fmt.Sprintf(`{"status": "firing", "fingerprint": %[1]q, "endsAt": "0001-01-01T00:00:00Z",
		"labels": {"alertname": %[1]q, "forewarm_pool": %q}, "annotations": {"forewarm_node_count": %q}}`, name, pool, count)
}

func resolved(name, pool string) string {
	return strings.Replace(firing(name, pool, ""), "firing", "resolved", 1)
}

func alerts(each ...string) string {
	return `{"version": "4", "status": "firing", "notification_reason": "new", "alerts": [` + strings.Join(each, ",") + `]}`
}

func (f *fixture) notify(each ...string) api.Receipt {
	f.t.Helper()
	return succeeds[api.Receipt](f.t, f.send(tokenOf("requester"), http.MethodPost, hook, alerts(each...)))
}

func TestEachAlertIsAHoldUntilItResolves(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	for range 2 { // a repeat, or the second Alertmanager of a pair
		receipt := f.notify(firing("a", "web", "5"), firing("b", "web", "2.1"), firing("c", "ci", "1e+01"), `{"status": "firing"}`)
		assert.Equal(t, api.Receipt{Held: 3, Ignored: 1, Refused: []string{}}, receipt)
	}
	status := f.status("web")
	assert.Equal(t, []int{8, 10}, []int{status.DesiredPods, f.status("ci").DesiredPods})
	assert.Equal(t, []string{"alertmanager:a", `alert "a"`}, []string{status.Holds[0].ID, status.Holds[0].Reason})
	assert.Equal(t, 5*time.Hour, status.Holds[0].ExpiresAt.Sub(status.Holds[0].AcceptedAt), "longer than the 4 hours between repeats")

	f.notify(resolved("a", "web"), firing("b", "web", "4"), resolved("gone", "nope"))
	assert.Equal(t, 4, f.status("web").DesiredPods)
	assert.False(t, f.daemon.Store.Get("nope").Exists)
}

func TestABadAlertDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	receipt := succeeds[api.Receipt](t, f.send(tokenOf("webadmin"), http.MethodPost, hook,
		alerts(firing("other", "ci", "1"), firing("nan", "web", "NaN"), firing("good", "web", "6"))))
	assert.Equal(t, 1, receipt.Held)
	require.Len(t, receipt.Refused, 2)
	assert.Equal(t, `alert "other": webadmin lacks the requester role on pool ci`, receipt.Refused[0])
	assert.Contains(t, receipt.Refused[1], `forewarm_node_count is "NaN"`)
	assert.Equal(t, 6, f.status("web").DesiredPods)
	assert.Empty(t, f.stored("ci"))
}

func TestANotificationOfWhichNothingCanBeDoneIsRefused(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	for name, c := range map[string]struct {
		body   string
		status int
		cause  string
	}{
		"not JSON":         {`alerts`, 400, "JSON object"},
		"another webhook":  {`{"text": "hello"}`, 400, "no list of alerts"},
		"an unknown pool":  {alerts(firing("a", "nope", "1")), 404, "no pool nope"},
		"no pool's name":   {alerts(firing("a", "../web", "1")), 404, "not a pool's name"},
		"no count":         {alerts(firing("a", "web", "")), 422, "forewarm_node_count"},
		"a negative count": {alerts(firing("a", "web", "-1")), 422, "forewarm_node_count"},
		"an endless count": {alerts(firing("a", "web", "+Inf")), 422, "forewarm_node_count"},
		"another status":   {alerts(strings.Replace(firing("a", "web", "1"), "firing", "pending", 1)), 422, "not firing or resolved"},
	} {
		t.Run(name, func(t *testing.T) { assertRefused(t, f.admin(http.MethodPost, hook, c.body), c.status, c.cause) })
	}
	assert.Empty(t, f.stored("web"))
}

func TestWhatAnAlertAsksFor(t *testing.T) {
	labels := map[string]string{"alertname": "Busy", nodeCountKey: "3"}
	order := func(annotations map[string]string, maxTTL time.Duration) order {
		return orderOf(api.Alert{Status: "firing", Labels: labels, Annotations: annotations}, "am", maxTTL, noon)
	}
	got := order(map[string]string{nodeCountKey: "9", ttlKey: "13h", "summary": strings.Repeat("é", 300)}, day)
	require.NoError(t, got.refusal)
	assert.Equal(t, 3, got.hold.NodeCount, "a label wins over an annotation")
	assert.Equal(t, noon.Add(13*time.Hour), got.hold.ExpiresAt)
	assert.Regexp(t, `^alert "Busy": é+\.\.\.$`, got.hold.Reason, "a long summary is cut, not refused")
	assert.Regexp(t, `^alertmanager:[0-9a-f]{16}$`, got.hold.ID, "without a fingerprint, the labels name it")

	assert.Equal(t, noon.Add(time.Hour), order(nil, time.Hour).hold.ExpiresAt, "maxHoldTTL binds alerts too")
	assert.ErrorContains(t, order(map[string]string{ttlKey: "2d"}, day).refusal, "maxHoldTTL")
}
