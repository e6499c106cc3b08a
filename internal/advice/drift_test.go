package advice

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

// source joins the Go files under some folders, without their tests and without this package.
func source(t *testing.T, folders ...string) string {
	t.Helper()
	root := os.DirFS("../..")
	var text strings.Builder
	for _, folder := range folders {
		require.NoError(t, fs.WalkDir(root, folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "internal/advice/") {
				return err
			}
			content, err := fs.ReadFile(root, path)
			text.Write(content)
			return err
		}))
	}
	return text.String()
}

func TestEveryConditionHasOneEntryForAnyReason(t *testing.T) {
	var declared, explained []string
	for _, match := range regexp.MustCompile(`\bCondition[A-Z]\w* += "(\w+)"`).FindAllStringSubmatch(source(t, "provisioner", "internal/snapshot"), -1) {
		declared = append(declared, match[1])
	}
	for _, e := range entries {
		if e.reason == "" {
			explained = append(explained, e.condition)
		}
	}
	assert.ElementsMatch(t, declared, explained, "list A is the Condition constants, and list B is entries.go")
}

func TestEveryEntryIsWholeAndCanBeReached(t *testing.T) {
	code := source(t, "provisioner", "internal")
	var keys []string
	for _, e := range entries {
		key := e.condition + " " + e.reason
		keys = append(keys, key)
		assert.True(t, strings.Contains(code, `"`+e.condition+`"`) && strings.Contains(code, `"`+e.reason+`"`), "nothing raises %s", key)
		assert.Contains(t, []Severity{Error, Warning, Info}, e.severity, key)
		assert.True(t, strings.HasSuffix(e.cause, ".") && strings.HasSuffix(e.fix, "."), "%s needs a cause and a fix, as sentences", key)
	}
	assert.Equal(t, slices.Compact(slices.Sorted(slices.Values(keys))), keys, "entries are sorted, and each stands once")
}

func TestTheRunbookHasEveryEntry(t *testing.T) {
	const path, header = "../../docs/monitoring.md", "| Condition | Reason | Likely cause | What to do |\n|---|---|---|---|\n"
	table := header
	for i, e := range entries {
		reason := "any"
		if e.reason != "" {
			reason = "`" + e.reason + "`"
		} else if i+1 < len(entries) && entries[i+1].condition == e.condition {
			reason = "any not below"
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", e.condition, reason, e.cause, e.fix)
	}

	page, err := os.ReadFile(path)
	require.NoError(t, err)
	inPage := regexp.MustCompile(regexp.QuoteMeta(header) + `(\|.*\n)*`)
	require.True(t, inPage.Match(page), "the page has lost the table's header")
	if *update {
		page = inPage.ReplaceAllLiteral(page, []byte(table))
		require.NoError(t, os.WriteFile(path, page, 0o644))
	}
	assert.Equal(t, table, string(inPage.Find(page)), "run: go test ./internal/advice -update")
}
