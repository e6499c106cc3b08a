package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/api"
	"github.com/forewarm/forewarm/scheduler"
)

// standIn plays what a real daemon cannot be made to do. The commands meet the real one in test/e2e.
func standIn(t *testing.T, serve http.HandlerFunc) {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	t.Setenv("FOREWARM_SERVER", server.URL)
}

func TestWrongCallsOfClientCommandsSendNothing(t *testing.T) {
	standIn(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("sent %s %s", r.Method, r.URL) })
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
	standIn(t, func(w http.ResponseWriter, r *http.Request) {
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
	standIn(t, func(w http.ResponseWriter, _ *http.Request) {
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
			standIn(t, serve)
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
	standIn(t, func(w http.ResponseWriter, _ *http.Request) { assert.NoError(t, json.NewEncoder(w).Encode(status)) })

	table := forewarm(t, "status", "web").stdout
	assert.Equal(t, 4, strings.Count(table, "a [2J b c"), table)
	for _, line := range []string{`Warm: +not known`, `run +10 +\? +\? +unknown`, `queue +\? `, `backlog +100 `} {
		assert.Regexp(t, line, table)
	}
}

func TestEnsureSendsEachValueAsItWasTyped(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"numbers and times": {"a: 1.10\nb: 08:00\nc: 2027-03-01\nd: 010\ne: no\nf: '5'", `{"a":1.10,"b":"08:00","c":"2027-03-01","d":"010","e":"no","f":"5"}`},
		"zero, false, null": {"a: 0\nb: false\nc: ~\nd:\ne: []\nf: {}", `{"a":0,"b":false,"c":null,"d":null,"e":[],"f":{}}`},
		"anchors":           {"a: &x {k: 1}\nb: {<<: *x, l: 2}\nc: [*x]", `{"a":{"k":1},"b":{"k":1,"l":2},"c":[{"k":1}]}`},
		"from Windows":      {"\ufeff---\r\na: 1\r\n---\r\n", `{"a":1}`},
		"UTF-16":            {"\xff\xfea\x00:\x00 \x001\x00", `{"a":1}`},
		"JSON with tabs":    {"\ufeff{\t\"a\": \"\\/\"}\n", "{\t\"a\": \"\\/\"}"},
	} {
		t.Run(name, func(t *testing.T) {
			patch, err := patchFromFile("-", strings.NewReader(c.file))
			require.NoError(t, err)
			assert.Equal(t, c.want, string(patch))
		})
	}

	patch, err := patchFromSettings([]string{"hardwareProfile.cpu=8", "hardwareProfile.resources.nvidia.com/gpu=1", "zones=[a, b]", "podSelector=app=x", "floor=null"})
	require.NoError(t, err)
	assert.JSONEq(t, `{"hardwareProfile": {"cpu": 8, "resources": {"nvidia.com/gpu": 1}}, "zones": ["a", "b"], "podSelector": "app=x", "floor": null}`, string(patch))
}

func TestEnsureRefusesAFileThatIsNotOnePool(t *testing.T) {
	multiplied := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		multiplied += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for file, want := range map[string]string{
		"":                "one pool's fields",
		"- name: web":     "one pool's fields",
		"a: 1\n---\na: 2": "more than one",
		"a: 1\na: 2":      "already defined",
		"```\na: 1\n```":  "Markdown fence",
		"a:\n\tb: 1":      "not tabs",
		"a:\u00a01\nb: 2": "no-break",
		"a: [":            "line 1",
		"a: &a {b: *a}":   "nested too deeply",
		multiplied:        "more than 1 MB",
	} {
		_, err := patchFromFile("-", strings.NewReader(file))
		assert.ErrorContains(t, err, want, file)
	}
	_, err := patchFromFile(filepath.Join(t.TempDir(), "missing"), io.MultiReader())
	assert.ErrorIs(t, err, os.ErrNotExist)
}
