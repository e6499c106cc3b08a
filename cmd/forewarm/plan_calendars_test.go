package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlanWarnsOfACalendarThatMayMislead(t *testing.T) {
	classes, err := filepath.Abs("../../examples/jupyterhub/classes.ics")
	require.NoError(t, err)
	path := writePool(t, "calendars: {c: {ics: "+classes+", country: CN}}", `windows: [{calendar: c, nodeCountPattern: 'Hub: (\d+)'}]`)
	got := forewarm(t, "plan", "--config", path, "--from", "2039-01-10")
	assert.Zero(t, got.status)
	assert.Contains(t, got.stderr, `warning: calendar c: the nodeCountPattern of window "c" in pool p matches no event`)
	assert.Contains(t, got.stderr, "warning: calendar c: the holidays of CN are incomplete")
}
