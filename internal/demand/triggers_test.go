package demand

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	promconfig "github.com/prometheus/common/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/config"
)

var triggerDocuments = []struct {
	document, location string
	want               float64
	problem            string
}{
	{`{"queue": {"waiting": 42}}`, "queue.waiting", 42, ""},
	{"\ufeff" + `{"n": "1.5k"}`, "n", 1500, ""},
	{`{"n": " 7 "}`, "n", 7, ""},
	{`{"jobs": [1, 2, 3]}`, "jobs.#", 3, ""},
	{`12`, "", 12, ""},
	{`{"n": "1e-999999999"}`, "n", 0, ""},
	{`{"jobs": [1, 2, 3]}`, "jobs", 0, "end the path with .#"},
	{`{"n": null}`, "n", 0, "is not a number"},
	{`{"n": ""}`, "n", 0, "text that is not a number"},
	{`{"n": "NaN"}`, "n", 0, "text that is not a number"},
	{`{"n": -1}`, "n", 0, "no amount of demand"},
	{`{"n": 1e999}`, "n", 0, "no amount of demand"},
	{`{"m": 1}`, "n", 0, `nothing at valueLocation "n"`},
	{`{"n": 4`, "n", 0, "not JSON"},
	{`<html>`, "n", 0, "not JSON"},
}

func TestATriggersValueIsANumberOrAnError(t *testing.T) {
	for _, c := range triggerDocuments {
		value, err := triggerValueIn([]byte(c.document), c.location)
		if c.problem != "" {
			assert.ErrorContains(t, err, c.problem, c.document)
		} else if assert.NoError(t, err, c.document) {
			assert.Equal(t, c.want, value, c.document)
		}
	}
}

func FuzzTriggerValue(f *testing.F) {
	for _, c := range triggerDocuments {
		f.Add([]byte(c.document))
	}
	f.Fuzz(func(t *testing.T, document []byte) {
		if value, err := triggerValueIn(document, "n"); err == nil {
			assert.True(t, value >= 0 && !math.IsInf(value, 0), "%g", value)
		}
	})
}

func TestATriggerAsksOnlyAboveItsThreshold(t *testing.T) {
	trigger := config.Trigger{PerNode: 0.1, ActivationThreshold: 0.2}
	for value, want := range map[float64]int{0: 0, 0.2: 0, 0.21: 3, 0.1 * 3: 3, 0.7: 7, 1e300: 1e9} {
		assert.Equal(t, want, TriggerReading{Value: &value}.Proposal(trigger).Total, "%g", value)
	}
	assert.False(t, TriggerReading{}.Proposal(trigger).Known)
}

func TestAPollSendsItsCredentialsAndNeverQuotesThem(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer s3cret":
			http.Error(w, "not "+r.URL.RawQuery, http.StatusUnauthorized)
		case r.URL.Path == "/huge":
			_, _ = io.WriteString(w, strings.Repeat(" ", maxTriggerDocument)+"1")
		default:
			_, _ = io.WriteString(w, "5")
		}
	}))
	poll := func(path string, client promconfig.HTTPClientConfig) (float64, error) {
		return PollTrigger(t.Context(), config.Trigger{Endpoint: config.Endpoint{URL: server.URL + path + "?key=s3cret", HTTPConfig: client}})
	}
	bearer := promconfig.HTTPClientConfig{Authorization: &promconfig.Authorization{Type: "Bearer", Credentials: "s3cret"}}
	value, err := poll("/", bearer)
	require.NoError(t, err)
	assert.Equal(t, 5.0, value)

	_, refused := poll("/", promconfig.HTTPClientConfig{})
	_, huge := poll("/huge", bearer)
	_, noToken := poll("/", promconfig.HTTPClientConfig{OAuth2: &promconfig.OAuth2{ClientID: "id", TokenURL: server.URL + "/token?key=s3cret"}})
	server.Close()
	_, down := poll("/", bearer)
	for want, err := range map[string]error{"answered 401 Unauthorized": refused, "larger than 4 MB": huge, "cannot fetch token": noToken, "connection refused": down} {
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
