package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValidateReportsEveryProblemWithItsFix(t *testing.T) {
	path := writePool(t, "pruneAfter: 600", "nodeCont: 2")
	want := result{status: exitFailure, stderr: fmt.Sprintf(`%[1]s:1: pruneAfter: "600" has no unit
    fix: write 600s for seconds or 600m for minutes
%[1]s:2: pools[0].nodeCont: unknown field
    fix: did you mean nodeCount?
Found 2 problems.
`, path)}
	assert.Equal(t, want, forewarm(t, "validate", "--config", path))
	assert.Equal(t, want, forewarm(t, "plan", "--config", path))
}

func TestValidatePrintsItsVerdictAsJSON(t *testing.T) {
	assert.JSONEq(t, `{"valid": true, "pools": ["p"], "problems": []}`, forewarm(t, "validate", "-c", writePool(t, "", ""), "-o", "json").stdout)

	path := writePool(t, "", "nodeCount: 2.9")
	got := forewarm(t, "validate", "-c", path, "-o", "json")
	assert.Equal(t, exitFailure, got.status)
	assert.JSONEq(t, fmt.Sprintf(`{"valid": false, "pools": [], "problems": [
		{"file": %q, "line": 2, "field": "pools[0].nodeCount", "message": "\"2.9\" is not a whole number", "fix": "write 2 or 3"}]}`, path), got.stdout)
}

func TestValidateFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("validate made a request") }))
	defer server.Close()
	path := writePool(t, fmt.Sprintf("calendars: {c: {ics: %[1]q}}\nprometheus: {url: %[1]q}", server.URL), "forecast: {query: up}, windows: [{calendar: c, nodeCount: 1}]")
	assert.Equal(t, result{stdout: path + " is valid: 1 pool.\n"}, forewarm(t, "validate", "-c", path))
}

func TestEveryExampleIsValidAndHasAPlan(t *testing.T) {
	paths, err := filepath.Glob("../../examples/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		got := forewarm(t, "plan", "--config", path)
		assert.Zero(t, got.status, path)
		if filepath.Base(path) == "fill-node.yaml" {
			assert.Contains(t, got.stderr, "has fillNode, whose size is measured in the cluster")
		} else {
			assert.Empty(t, got.stderr, path)
		}
		assert.Contains(t, got.stdout, "node-hours", path)
	}
}

func TestTheWeekdaysExampleHoldsFiveOnWeekdaysAndNoneAtWeekends(t *testing.T) {
	assert.Equal(t, "Jan 6 00:00=5, Jan 9 00:00=0, Jan 10 23:55=5", plannedCounts(t, "-c", "../../examples/weekdays.yaml", "--from", "2027-01-06"))
}
