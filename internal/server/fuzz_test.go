package server

import (
	"encoding/json"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
)

func assertCallersFault(t *testing.T, err error) {
	refusal := asProblem(err)
	assert.Equal(t, 4, refusal.Status/100, refusal.Detail)
	assert.Less(t, len(refusal.Detail), 1000)
}

// assertStorable checks what the store needs to read a hold back. One that it cannot read would freeze the pool.
func assertStorable(t *testing.T, hold store.Hold) {
	text, err := json.Marshal(hold)
	require.NoError(t, err)
	var back store.Hold
	require.NoError(t, json.Unmarshal(text, &back))
	assert.Equal(t, hold, back)
	assert.NotEmpty(t, hold.ID)
	assert.True(t, hold.NodeCount >= 0 && hold.Floor >= 0 && hold.NodeCount+hold.Floor <= store.MaxHoldCount)
	assert.True(t, len(hold.Reason) <= longestReason && utf8.ValidString(hold.Reason))
	assert.WithinRange(t, hold.ExpiresAt, noon.Add(time.Nanosecond), noon.Add(farthestStart+day))
}

func FuzzHoldRequest(f *testing.F) {
	f.Add(`{"id": "a", "nodeCount": 20, "ttl": "1h", "reason": "é", "startAt": "+10m"}`)
	f.Add(`{"id": "a:+_.", "floor": 2, "ttl": "1d", "podSelector": "a in (b),!c", "refill": false, "startAt": "2027-03-01T14:00:00+02:00"}`)
	f.Add(`{"id": "a", "nodeCount": 1, "ttl": "1h", "startAt": "+290000w"}`)
	f.Fuzz(func(t *testing.T, body string) {
		request, err := decodeStrictly[api.HoldRequest]([]byte(body))
		var hold store.Hold
		if err == nil {
			hold, err = holdFrom(request, "ci", day, noon)
		}
		if err != nil {
			assertCallersFault(t, err)
			return
		}
		assertStorable(t, hold)
	})
}

func FuzzNotification(f *testing.F) {
	f.Add(alerts(firing("a", "web", "2.5"), resolved("b", "web")))
	f.Add(`{"alerts": [null, {"status": "firing", "labels": {"forewarm_node_count": "0x1p4"}, "annotations": {"forewarm_ttl": "2h", "summary": "\ud800"}}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		notification, err := decode[api.Notification]([]byte(body))
		if err != nil {
			assertCallersFault(t, err)
			return
		}
		for _, alert := range notification.Alerts {
			switch order := orderOf(alert, "alertmanager", day, noon); {
			case order.refusal != nil:
				assertCallersFault(t, order.refusal)
			case !order.resolved:
				assertStorable(t, order.hold)
				alert.Status = "resolved"
				assert.Equal(t, order.hold.ID, orderOf(alert, "alertmanager", day, noon).hold.ID)
			}
		}
	})
}

// Whatever two patches are accepted, the second with a ttl, the daemon must be able to resolve the pool before and after that.
func FuzzPatches(f *testing.F) {
	f.Add(`{"nodeCount": 3, "podSelector": "a=b"}`, `{"floor": 2, "hardwareProfile": {"cpu": null, "memory": "1Gi"}}`)
	f.Add(`{"windows": [{"name": "w", "cron": "@daily", "duration": "13h", "nodeCount": 1}], "podLabels": {}}`, `{"nodeCount": 2, "windows": null}`)
	f.Add(`{"triggers": [{"name": "q", "url": "http://a/?b=\"\\", "valueLocation": "http:?"}]}`, `{"autoCircuitBreaker": {"degradedPercent": 5}}`)
	file, err := config.Parse("fuzz.yaml", []byte(twoPools))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, first, second string) {
		c, stored := &call{pool: "web", now: noon, daemon: snapshot.Daemon{Config: file}}, store.Record{Origin: store.OriginFile}
		for i, expiresAt := range []time.Time{{}, noon.Add(time.Hour)} {
			c.now = c.now.Add(time.Second)
			r := &revision{call: c, record: new(stored), before: stored.Overrides}
			changes, err := readPatch([]byte([]string{first, second}[i]), "web")
			if err == nil {
				err = r.apply(changes, expiresAt)
			}
			if err == nil {
				err = r.check()
			}
			if err != nil {
				assertCallersFault(t, err)
				continue
			}
			stored = *r.record
			whyNoEffect(r.resolved.Policy, nil, changes, c.now)
		}
		for _, at := range []time.Time{c.now, noon.Add(day)} {
			_, problems := file.Resolve("web", stored.Overrides.Document(at))
			assert.Empty(t, problems)
		}
		_, err := json.Marshal(overridesOf(&snapshot.Pool{Definition: c.define("web", stored)}, c.now))
		assert.NoError(t, err)
	})
}
