package config

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/scheduler"
)

func poolOf(t testing.TB, text string) Pool {
	t.Helper()
	file, err := Parse("f.yaml", []byte(text))
	require.NoError(t, err)
	return resolve(t, file, "web", "")
}

func weekdays(days ...time.Weekday) (set [7]bool) {
	for _, weekday := range days {
		set[weekday] = true
	}
	return set
}

func TestWindowSpellings(t *testing.T) {
	const h = time.Hour
	launch := scheduler.Once{Start: date(2027, 3, 1).Add(8 * h), End: date(2027, 3, 1).Add(23 * h)}
	for _, c := range []struct {
		want      scheduler.Recurrence
		spellings []string
	}{
		{scheduler.Weekly{Days: weekdays(1, 2, 3, 4, 5), End: day}, []string{
			"days: mon-fri", "days: Mon-Fri", "days: MON - FRI", "days: Monday–Friday", "days: monday to friday", "days: weekdays",
			"days: [mon-wed, Thurs, fri]", "days: mon, tue,wed-fri", "days: weekdays, start: 0:00, end: 24:00",
		}},
		{scheduler.Weekly{Days: weekdays(1, 3), End: day}, []string{"days: [Monday, Wednesday]", "days: mon,wed", "days: 'mon,wed'", "days: 'mon, wed,'", "days: Mondays Wednesdays"}},
		{scheduler.Weekly{Days: weekdays(5, 6, 0, 1), End: day}, []string{"days: fri-mon", "days: [fri, weekends, mon]"}},
		{scheduler.Weekly{Days: everyDay, Start: 8 * h, End: 18 * h}, []string{
			"start: 8:00, end: 18:00", `start: "08:00", end: '18:00'`, "start: 08:00:00, end: 18:00:00", "start: 8am, end: 6:00 PM", "days: daily, start: 8:00, end: 6 p.m.",
		}},
		{scheduler.Weekly{Days: everyDay, Start: 12 * h, End: day}, []string{"start: 12:00, end: 24:00", "start: 12:00, end: 00:00", "start: 12pm, end: 12am"}},
		{scheduler.Weekly{Days: weekdays(5), Start: 20 * h, End: 30 * h}, []string{"days: fri, start: 20:00, end: 6:00", "from: fri 20:00, until: sat 06:00", "from: Friday 8pm, until: Saturday 6 am"}},
		{scheduler.Weekly{Days: weekdays(5), Start: 20 * h, Duration: 10 * h}, []string{"days: fri, start: 20:00, duration: 10h", "from: fri 20:00, duration: 600m"}},
		{scheduler.Weekly{Days: weekdays(1), End: week}, []string{"from: mon 00:00, until: sun 24:00"}},
		{scheduler.Weekly{Days: weekdays(1), Start: 9 * h, End: week + 8*h}, []string{"from: mon 09:00, until: mon 08:00"}},
		{launch, []string{
			"from: 2027-03-01T08:00, until: 2027-03-01T23:00", "from: 2027-03-01 08:00:00, until: 2027-3-1 11pm", "from: 2027-03-01T08:00, duration: 15h",
			"timezone: europe/berlin, from: 2027-03-01T09:00, until: 2027-03-01T24:00",
			"timezone: Asia/Tokyo, from: 2027-03-01T08:00:00.000Z, until: 2027-03-01T17:30:00-05:30",
		}},
	} {
		for _, fields := range c.spellings {
			t.Run(fields, func(t *testing.T) { assert.Equal(t, c.want, poolOf(t, withWindow(fields)).Policy.Windows[0].When) })
		}
	}
}

func TestAWindowWithNoNameIsNamedAfterItsTimes(t *testing.T) {
	for fields, want := range map[string]string{
		"days: [mon, wed], start: 08:00, end: 18:00": "mon,wed 08:00-18:00", "from: fri 20:00, until: mon 06:00": "fri 20:00 to mon 06:00",
		"cron: 0 2 * * *, duration: 45m": "0 2 * * * for 45m", "calendar: holidays": "holidays",
	} {
		assert.Equal(t, want, poolOf(t, withWindow(fields)).Policy.Windows[0].Name)
	}
}

func TestPoolSpellings(t *testing.T) {
	for plain, others := range map[string][]string{
		"nodeCount: 10":                             {`nodeCount: "10"`, "nodeCount: 010", "nodeCount: 10.0", "nodeCount: 1e1", "spareResources: {cpu: 37}"},
		"leadTime: 24h":                             {"leadTime: 1d", "leadTime: 1 day", "leadTime: 23h 60min"},
		"leadTime: 0s":                              {"leadTime: 0"},
		"suspended: true":                           {"suspended: yes", "suspended: On", `suspended: "TRUE"`},
		"zones: [a, b]":                             {"zones: a,b", "zones: [a, b, a]"},
		"imagePullSecrets: [{name: a}]":             {"imagePullSecrets: [a]", "imagePullSecrets: a"},
		"podSelector: app=shop":                     {"podSelector: {matchLabels: {app: shop}}", "podSelector: app = shop"},
		"autoCircuitBreaker: {degradedPercent: 50}": {"autoCircuitBreaker: on", "autoCircuitBreaker: {}", "autoCircuitBreaker: {degradedPercent: 50%}"},
		"backend: capacityBuffer":                   {"backend: CapacityBuffer"},
		"tolerations: [{operator: Exists}]":         {`tolerations: [{key: "", operator: exists, effect: "", value: ""}]`},
		"# nothing":                                 {"nodeCount: null", "windows:", "forecast: ~", "imageRefreshInterval: off", "autoCircuitBreaker: off"},
	} {
		for _, other := range others {
			t.Run(other, func(t *testing.T) { assert.Equal(t, poolOf(t, withPool(plain)), poolOf(t, withPool(other))) })
		}
	}
}

func TestScalarsStayAsTyped(t *testing.T) {
	assert.Equal(t, map[string]string{"a": "true", "b": "1.10", "c": "010", "d": "2026-12-25", "e": "no", "f": "1e3", "g": "", "1.20": "x"},
		poolOf(t, withPool(`nodeSelector: {a: true, b: 1.10, c: 010, d: 2026-12-25, e: no, f: 1e3, g: "", 1.20: x}`)).Spec.NodeSelector)
}

func TestAnEmptyListIsNotAnUnsetOne(t *testing.T) {
	spec := poolOf(t, withPool("tolerations: []\n    images: []\n    nodeSelector: {}")).Spec
	assert.Equal(t, []corev1.Toleration{}, spec.Tolerations)
	assert.Equal(t, []string{}, spec.Cache.Images)
	assert.Equal(t, map[string]string{}, spec.NodeSelector)
}

func TestFileSpellings(t *testing.T) {
	const plain = "pools:\n  - name: web\n    hardwareProfile: {cpu: 4}\n    nodeCount: 2\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"a BOM":            "\ufeff" + plain,
		"UTF-16":           utf16,
		"document markers": "---\n" + plain + "---\n# the end\n",
		"JSON":             `{"pools": [{"name": "web", "hardwareProfile": {"cpu": 4}, "nodeCount": 2}]}`,
		"an anchor":        "x-size: &size {cpu: 4}\npools: [{name: web, hardwareProfile: *size, nodeCount: 2}]",
		"merges":           "x-a: &a {nodeCount: 2}\npools: [&b {name: b, hardwareProfile: {cpu: 4}, nodeCount: 9}, {<<: [*a, *b], name: web}]",
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, poolOf(t, plain), poolOf(t, text)) })
	}
}

func TestCalendarSpellings(t *testing.T) {
	for plain, others := range map[string][]string{
		`dates: ["2027-03-01"]`:            {"dates: [2027-03-01]", "dates: 2027-3-1", "dates: [2027/03/01]"},
		"dates: [2027-03-01..2027-03-05]":  {"dates: 2027-03-01 .. 2027-03-05", "dates: 2027-03-01 to 2027-03-05"},
		"country: DE, region: BY":          {"country: de, region: de-by"},
		`country: "NO"`:                    {"country: NO"},
		"country: GB":                      {"country: UK"},
		`ics: "https://example.org/a.ics"`: {`ics: "webcal://example.org/a.ics"`, `ics: "Webcals://example.org/a.ics"`},
	} {
		want, err := Parse("f.yaml", []byte("calendars: {c: {"+plain+"}}"))
		require.NoError(t, err)
		for _, other := range others {
			got, err := Parse("f.yaml", []byte("calendars: {c: {"+other+"}}"))
			require.NoError(t, err)
			assert.Equal(t, want.Calendars, got.Calendars, other)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "1.5d": 36 * time.Hour, "1w2d3h": 219 * time.Hour,
		"2 weeks": 14 * day, "10 Min": 10 * time.Minute, "250ms": 250 * time.Millisecond, "3us": 3000, "0.1s": 100 * time.Millisecond,
	} {
		got, err := ParseDuration(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"": "not a duration", "600": "no unit", "1.5": "no unit", "-1h": "negative", "1h30": "not a duration", "1M": "not a duration",
		"1y": "not a duration", "PT1H": "not a duration", "1,5h": "not a duration", "99999999w": "too long", "100000d100000d": "too long",
	} {
		_, err := ParseDuration(text)
		assert.ErrorContains(t, err, want, text)
	}
}
