package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASecondInputNeverSilentlyReplacesTheFirst(t *testing.T) {
	for _, call := range []string{
		"validate --config a --config b", "plan -c a --config=b", "render -c x --pool a --pool b", "backtest --csv a --csv b", "ensure web -f a -f b",
	} {
		got := forewarm(t, strings.Fields(call)...)
		assert.Equal(t, exitWrongCall, got.status, call)
		assert.Contains(t, got.stderr, `it is already "a"`, call)
	}
	assert.Contains(t, forewarm(t, "run", "-c", "a", "-c", "b").stderr, `warning: --config is given twice: "b" is used, and "a" is not read`)

	const example = "../../examples/weekdays.yaml"
	t.Setenv("FOREWARM_CONFIG", "another")
	assert.Zero(t, forewarm(t, "validate", "-c", example, "-c", example, "-o", "json", "-o", "yaml").status)
}
