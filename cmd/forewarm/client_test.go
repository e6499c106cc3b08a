package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/scheduler"
)

// fakeDaemon plays what a real daemon cannot be made to do. The commands meet the real one in test/e2e.
func fakeDaemon(t *testing.T, serve http.HandlerFunc) {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	t.Setenv("FOREWARM_SERVER", server.URL)
}

func TestWrongCallsOfClientCommandsSendNothing(t *testing.T) {
	fakeDaemon(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("sent %s %s", r.Method, r.URL) })
	for call, want := range map[string]string{
		"hold web --node-count 1":                    `"ttl" not set`,
		"hold web --ttl 1h":                          "node-count floor",
		"hold web --ttl 1h --node-count 1 --floor 1": "none of the others",
		"hold web --ttl 60 --node-count 1":           "has no unit",
		"wait web --hold=":                           "--hold is empty",
		"reset web ''":                               "an argument is empty",
		"ensure web":                                 "file set",
		"ensure web --set nodeCount":                 "FIELD=VALUE",
		"ensure web --set a=1 --set a.b=2":           "given twice",
		"ensure web --set nodeCount=1 --ttl=":        "not a duration",
		"breaker web ajar":                           "open or close",
		"affinity web --hard --soft":                 "none of the others",
		"list --server ftp://127.0.0.1":              "http or https",
		"list --server http://me:hunter2@127.0.0.1":  "no user",
	} {
		t.Run(call, func(t *testing.T) {
			got := forewarm(t, strings.Split(strings.ReplaceAll(call, "''", ""), " ")...)
			assert.Equal(t, exitWrongCall, got.status)
			assert.Contains(t, got.stderr, want)
			assert.NotContains(t, got.stderr, "hunter2")
		})
	}
}

func TestAHoldIsRetriedUnderOneIDWithTheLatestToken(t *testing.T) {
	tokenFile := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(tokenFile, []byte("first\n"), 0o600))
	requests := make(chan [2]string, 10)
	fakeDaemon(t, func(w http.ResponseWriter, r *http.Request) {
		requests <- [2]string{r.URL.Path, r.Header.Get("Authorization")}
		if len(requests) == 1 {
			assert.NoError(t, os.WriteFile(tokenFile, []byte("second"), 0o600))
			panic(http.ErrAbortHandler) // a replica that dies before it answers
		}
		fmt.Fprint(w, `{}`)
	})
	require.Zero(t, forewarm(t, "hold", "web", "--node-count", "1", "--ttl", "1h", "--token-file", tokenFile).status)
	first, second := <-requests, <-requests
	assert.Equal(t, first[0], second[0])
	assert.Equal(t, []string{"Bearer first", "Bearer second"}, []string{first[1], second[1]})
}

func TestTheWarningsOfAHoldArePrinted(t *testing.T) {
	fakeDaemon(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"id": "a", "ready": true, "warnings": ["take care"]}`)
	})
	for _, call := range []string{"hold web --floor 1 --ttl 1h", "hold web --floor 1 --ttl 1h --wait", "release web a"} {
		assert.Equal(t, 1, strings.Count(forewarm(t, strings.Fields(call)...).stderr, "Warning: take care."), call)
	}
}

func TestAnAnswerThatIsNotTheDaemonsIsAFailure(t *testing.T) {
	for want, serve := range map[string]http.HandlerFunc{
		"answered 302 Found":        func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) },
		"is not Forewarm's":         func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"502 Bad Gateway: upstream": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "upstream", http.StatusBadGateway) },
		"--token-file":              func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
	} {
		t.Run(want, func(t *testing.T) {
			fakeDaemon(t, serve)
			got := forewarm(t, "suspend", "web")
			assert.Equal(t, exitFailure, got.status)
			assert.Contains(t, got.stderr, want)
		})
	}
}

func TestStatusKeepsOutsideTextFromTheTerminalAndUnknownFromZero(t *testing.T) {
	const text = "a\x1b[2J\tb\nc"
	status := api.Status{
		Name: "web", Origin: "file", Decision: scheduler.Decision{Reason: text},
		Holds:    []api.Hold{{ID: "run", NodeCount: 10, State: api.HoldUnknown, Reason: text}},
		Triggers: []api.Trigger{{Name: "queue", Problem: text}, {Name: "backlog", Value: new(100.0)}},
	}
	status.Conditions = []metav1.Condition{{Type: "Short", Message: text}}
	fakeDaemon(t, func(w http.ResponseWriter, _ *http.Request) { assert.NoError(t, json.NewEncoder(w).Encode(status)) })

	table := forewarm(t, "status", "web").stdout
	assert.Equal(t, 4, strings.Count(table, "a [2J b c"), table)
	for _, line := range []string{`Warm: +not known`, `run +10 +\? +\? +unknown`, `queue +\? `, `backlog +100 `} {
		assert.Regexp(t, line, table)
	}
}
