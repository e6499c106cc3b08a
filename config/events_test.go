package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withEventWindow(window string) string {
	return "calendars: {c: {ics: c.ics}, days: {country: FR}}\npools: [{name: p, hardwareProfile: {cpu: 1}, podSelector: a=b, windows: [{" + window + "}]}]"
}

func TestBadEventCounts(t *testing.T) {
	var eleven []string
	for i := range 11 {
		eleven = append(eleven, fmt.Sprintf(`calendar: c, nodeCountPattern: 'a%d (\d)'`, i))
	}
	checkEach(t, withEventWindow, "f.yaml:2: pools[0].windows[", map[string]string{
		`calendar: c, nodeCountPattern: '\d+'`:               "0].nodeCountPattern … has 0 capture groups",
		`calendar: c, nodeCountPattern: '(a|b) (\d+)'`:       "0].nodeCountPattern … has 2 capture groups … (?: )",
		`calendar: c, nodeCountPattern: '(\d+'`:              "0].nodeCountPattern … not a regular expression",
		`calendar: c, nodeCountPattern: '.{500}(\d+)'`:       "0].nodeCountPattern … too long",
		`calendar: days, nodeCountPattern: '(\d+)'`:          "0].nodeCountPattern: needs a calendar with an ics",
		`days: mon, nodeCountPattern: '(\d+)'`:               "0].nodeCountPattern: applies only to a window with a calendar",
		`days: mon, nodeCount: 1, overlap: sum`:              "0].overlap: applies only to a window with a calendar",
		`calendar: c, nodeCount: 1, overlap: add`:            "0].overlap … max, sum",
		`calendar: c, floor: 1, overlap: sum, refill: false`: "0].refill: does not go with",
		strings.Join(eleven, "}, {"):                         "10].nodeCountPattern: is one pattern too many",
		`cron: "0 0 L * *", duration: 1h, nodeCount: 1`:      "0].cron … use a calendar … BYMONTHDAY=-1",
	})
}

func TestAPatternKeepsItsSpacesButNotTheEndOfItsBlock(t *testing.T) {
	for written, want := range map[string]string{
		`' *(\d+) '`: ` *(\d+) `, `'(\d+)\ '`: `(\d+)\ `, "|\n      hub: (\\d+)": `hub: (\d+)`, ">\n      hub: (\\d+)": `hub: (\d+)`,
	} {
		file, err := Parse("f.yaml", fmt.Appendf(nil, `
calendars:
  c:
    ics: c.ics
    match: %[1]s
pools:
- name: web
  hardwareProfile: {cpu: 1}
  windows:
  - calendar: c
    nodeCountPattern: %[1]s
`, written))
		require.NoError(t, err)
		assert.Equal(t, want, file.Calendars["c"].Match)
		assert.Equal(t, want, resolve(t, file, "web", "").Policy.Windows[0].NodeCountPattern.String())
	}
}
