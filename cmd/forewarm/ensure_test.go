package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/config"
)

func TestEnsureSendsEachValueAsItWasTyped(t *testing.T) {
	for name, c := range map[string]struct{ file, want string }{
		"numbers and times": {"a: 1.10\nb: 08:00\nc: 2027-03-01\nd: 010\ne: no\nf: '5'", `{"a":1.10,"b":"08:00","c":"2027-03-01","d":"010","e":"no","f":"5"}`},
		"zero, false, null": {"a: 0\nb: false\nc: ~\nd:\ne: []\nf: {}", `{"a":0,"b":false,"c":null,"d":null,"e":[],"f":{}}`},
		"anchors":           {"a: &x {k: 1}\nb: {<<: *x, l: 2}\nc: [*x]", `{"a":{"k":1},"b":{"l":2,"k":1},"c":[{"k":1}]}`},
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
		"a: 1\n---\na: 2": "line 2: a second YAML document",
		"a: 1\na: 2":      "line 2: a: the key is also on line 1",
		"```\na: 1\n```":  "Markdown fence",
		"a:\n\tb: 1":      "not tabs",
		"a:\u00a01\nb: 2": "no-break",
		"a: [":            "line 1",
		"a: &a {b: *a}":   "inside its own anchor",
		"a: !canary b":    "YAML tag",
		multiplied:        "more than 2000000 values",
		"a: &a " + strings.Repeat("x", 600_000) + "\nb: *a": "larger than 1 MB",
		"{}" + strings.Repeat(" ", 1<<20):                   "larger than 1 MB",
		"a: 1\n```":                                         "Markdown fence",
	} {
		_, err := patchFromFile("-", strings.NewReader(file))
		assert.ErrorContains(t, err, want, "%.100s", file)
	}
	_, err := patchFromFile(filepath.Join(t.TempDir(), "missing"), io.MultiReader())
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestSetRefusesAValueThatYAMLWouldDrop(t *testing.T) {
	for setting, want := range map[string]string{"podAnnotations.colour=#fff": "as a comment", "podSelector=!canary": "put quotes"} {
		_, err := patchFromSettings([]string{setting})
		assert.ErrorContains(t, err, want, setting)
	}
}

func TestSetKeepsDotsOnlyInTheKeyOfAMap(t *testing.T) {
	file, err := config.Load(writePool(t, "", ""))
	require.NoError(t, err)
	for setting, want := range map[string]string{
		"imageCache.resources.requests.cpu=50m":     `{"imageCache": {"resources": {"requests": {"cpu": "50m"}}}}`,
		"imageCache.resources.limits.memory=1Gi":    `{"imageCache": {"resources": {"limits": {"memory": "1Gi"}}}}`,
		"podSelector.matchLabels.example.org/app=a": `{"podSelector": {"matchLabels": {"example.org/app": "a"}}}`,
		"nodeSelector.kubernetes.io/arch=arm64":     `{"nodeSelector": {"kubernetes.io/arch": "arm64"}}`,
	} {
		patch, err := patchFromSettings([]string{setting})
		require.NoError(t, err)
		assert.JSONEq(t, want, string(patch))
		_, problems := file.Resolve("p", patch)
		assert.Empty(t, problems, setting)
	}
}
