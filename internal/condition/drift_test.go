package condition

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the runbook in docs/monitoring.md")

// source joins the Go files under some folders, without their tests and without the catalog.
func source(t *testing.T, folders ...string) string {
	t.Helper()
	root := os.DirFS("../..")
	var text strings.Builder
	for _, folder := range folders {
		require.NoError(t, fs.WalkDir(root, folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || path == "internal/condition/catalog.go" {
				return err
			}
			content, err := fs.ReadFile(root, path)
			text.Write(content)
			return err
		}))
	}
	return text.String()
}

func TestEveryConditionIsWholeAndRaised(t *testing.T) {
	catalog, err := os.ReadFile("catalog.go")
	require.NoError(t, err)
	names, code := regexp.MustCompile(`(?m)^\t(\w+) += `).FindAllStringSubmatch(string(catalog), -1), source(t, "provisioner", "internal")
	require.Len(t, names, len(all))
	for _, name := range names {
		assert.True(t, regexp.MustCompile(`\b`+name[1]+`\b`).MatchString(code), "nothing raises %s", name[1])
	}
	seen := map[[2]string]bool{}
	for _, c := range all {
		key := [2]string{c.Type, c.Reason}
		assert.False(t, seen[key], "%s stands twice", key)
		seen[key] = true
		assert.True(t, strings.HasSuffix(c.cause, ".") && strings.HasSuffix(c.fix, "."), "%s needs a cause and a fix, as sentences", key)
	}
}

func TestTheRunbookHasEveryCondition(t *testing.T) {
	const path, header = "../../docs/monitoring.md", "| Condition | Reason | Likely cause | What to do |\n|---|---|---|---|\n"
	table := header
	var first Condition
	for i, c := range all {
		reason := "`" + c.Reason + "`"
		if c.Type != first.Type {
			first, reason = c, "any"
			if slices.ContainsFunc(all[i:], func(other Condition) bool { return other.Type == c.Type && other.advice != c.advice }) {
				reason = "any not below"
			}
		} else if c.advice == first.advice {
			continue
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", c.Type, reason, c.cause, c.fix)
	}

	page, err := os.ReadFile(path)
	require.NoError(t, err)
	inPage := regexp.MustCompile(regexp.QuoteMeta(header) + `(\|.*\n)*`)
	require.True(t, inPage.Match(page), "the page has lost the table's header")
	if *update {
		page = inPage.ReplaceAllLiteral(page, []byte(table))
		require.NoError(t, os.WriteFile(path, page, 0o644))
	}
	assert.Equal(t, table, string(inPage.Find(page)), "run: go test ./internal/condition -update")
}
