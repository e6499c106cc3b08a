package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const ciRunners = `apiVersion: forewarm.io/v1alpha1
kind: WarmPool
metadata: {name: ci-runners, namespace: search}
spec:
  hardwareProfile: {cpu: 4}
  images: [example.org/runner:1]
  calendars: {offsite: {dates: [2027-01-07]}}
  windows: [{days: mon-fri, nodeCount: 5, except: offsite}]
  leadTime: 0s
`

func writeManifests(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func TestATeamChecksItsManifestsWithoutThePlatformsFile(t *testing.T) {
	dir := writeManifests(t, map[string]string{"base/ci.yml": ciRunners, "README.md": "\t", ".git/ci.yaml": ciRunners, "kustomization.yaml": "resources: []"})

	got := forewarm(t, "validate", "--warm-pools", dir)
	assert.Equal(t, dir+" is valid: 1 pool.\n", got.stdout)
	assert.Contains(t, got.stderr, "without --config")

	assert.Equal(t, "Jan 6 00:00=5, Jan 7 00:00=0, Jan 8 00:00=5", plannedCounts(t, "--warm-pools", dir, "--from", "2027-01-06", "--for", "3d"))
	assert.Regexp(t, `Deployment +search +c3pp-ci-runners +5`, forewarm(t, "render", "--warm-pools", dir, "--pool", "search.ci-runners", "--at", "2027-01-06", "-o", "table").stdout)
}

func TestWithThePlatformsFileTheTeamsLimitsApply(t *testing.T) {
	dir := writeManifests(t, map[string]string{"ci.yaml": ciRunners})
	got := forewarm(t, "validate", "--warm-pools", dir, "-c", writePool(t, "teams: [{name: search, namespaces: search}]", ""))
	assert.Equal(t, exitFailure, got.status)
	assert.Contains(t, got.stderr, "ci.yaml:6: spec.images: needs images in the allow list of team search")

	got = forewarm(t, "validate", "--warm-pools", dir, "-o", "json", "-c", writePool(t, "teams: [{name: search, namespaces: search, allow: images}]", ""))
	assert.JSONEq(t, `{"valid": true, "pools": ["p", "search.ci-runners"], "problems": []}`, got.stdout)
}

func TestManifestsThatAreMissingOrRepeatedAreRefused(t *testing.T) {
	for want, path := range map[string]string{
		"holds no WarmPool":                     t.TempDir(),
		"no such file":                          filepath.Join(t.TempDir(), "none"),
		"WarmPool search.ci-runners is also in": writeManifests(t, map[string]string{"a.yaml": ciRunners, "b.yaml": ciRunners}),
	} {
		got := forewarm(t, "validate", "--warm-pools", path)
		assert.Equal(t, exitFailure, got.status)
		assert.Contains(t, got.stderr, want)
	}
}
