package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

const dashboardConfig = `
timezone: Asia/Tokyo
auth:
  tokens:
    - {name: guest, tokenFile: viewer, role: viewer}
    - {name: ci, tokenFile: requester, role: requester}
    - {name: oncall, tokenFile: admin, role: admin}
pools:
  - name: web
    hardwareProfile: {cpu: 100m, memory: 64Mi}
    nodeSelector: {test: $NS}
    nodeCount: 2
    costPerHour: 0.25
    windows: [{name: lunch, start: "12:00", end: "13:00", nodeCount: 2, maxNodeCount: 50}]
  - name: worst
    hardwareProfile: {cpu: 100m, memory: 64Mi}
    nodeSelector: {test: $NS}
    images: [example.org/$NS]
    degradedAfter: 1s
`

const markup = `<script>document.title='run'</script><img src=x>`

func roleToken(role string) string { return "dashboard-test-token-of-the-" + role }

// newDashboardScene puts a token file for each role beside the configuration.
func newDashboardScene(t *testing.T, config string) *scene.Scene {
	t.Helper()
	s := scene.New(t, cluster, config)
	for _, role := range []string{"viewer", "requester", "admin"} {
		require.NoError(t, os.WriteFile(filepath.Join(s.Dir, role), []byte(roleToken(role)), 0o600))
	}
	return s
}

// The steps share a daemon and a tab, and run in order.
func TestDashboard(t *testing.T) {
	t.Parallel()
	s := newDashboardScene(t, dashboardConfig)
	node := cluster.Node(t, testcluster.Node{Zone: "tokyo-a", Labels: s.OwnNodes()})
	cluster.SetImage("example.org/"+s.Namespace, testcluster.Image{Failure: markup})
	daemon := s.Start()
	tab := openBrowser(t, daemon.URL)
	step := func(name string, run func(*browser)) {
		if !t.Run(name, func(t *testing.T) { run(tab.in(t)) }) {
			t.FailNow()
		}
	}

	step("the overview has problems first", func(b *browser) {
		b.sees("h1", "1 of 2 pools needs attention")
		b.sees("tbody tr:first-child", "worst", "Cache degraded", "unknown")
		b.sees("[data-pool=web]", "Ready", "2 of 2", "0.50")
	})
	step("a pool's page shows its parts, and no controls without a token", func(b *browser) {
		b.press("[data-pool=web] a")
		b.sees("#chart", "Asia/Tokyo", "Wanted 2", "Warm 2")
		b.sees("#sources .winner", "nodeCount", "wins")
		b.sees("#zones", "tokyo-a", "2 of 2")
		b.counts("#week .strip", 7)
		b.fill(".plots", kb.ArrowRight)
		b.sees("#chart", "Wanted 2", "Warm unknown")
		b.counts("form.hold, #suspend", 0)
	})
	step("a requester adds a hold and releases it", holdThroughTheForm)
	step("an admin suspends and resumes the pool", func(b *browser) {
		b.press("#session")
		b.signIn(roleToken("admin"))
		b.press("#suspend")
		b.press("dialog [type=submit]")
		b.sees(".heading", "Suspended")
		b.sees("#totals", "0 of 0")
		b.sees("#overrides", "suspended: true", "by oncall")
		b.press("#suspend")
		b.press("dialog [type=submit]")
		b.sees("#totals", "2 of 2")
		b.counts("#overrides", 0)
	})
	step("a registry's error is text, by node, and an admin switches the breaker", func(b *browser) {
		b.press(".back")
		b.press("[data-pool=worst] a")
		b.sees("#cache li", node, markup)
		b.counts("main script, main img", 0)
		for _, state := range []string{"Opened by hand", "Closed"} {
			b.press("#breaker")
			b.press("dialog [type=submit]")
			b.sees("#cache", state)
		}
	})
	step("the form shows why a hold will have no effect", func(b *browser) {
		s.Write(strings.Replace(dashboardConfig, "degradedAfter: 1s", "degradedAfter: 1s\n    workload: {kind: Deployment, name: gone}", 1))
		b.sees("#conditions", "Workload missing")
		b.fill("[name=count]", "1")
		b.press("form.hold [type=submit]")
		b.sees("#holds .answer", "Added.", "is frozen, so its count cannot rise")
	})
	step("both pages fit a phone", func(b *browser) {
		b.do(chromedp.EmulateViewport(360, 740))
		b.expect("document.documentElement.scrollWidth <= innerWidth", "true")
		b.press(".back")
		b.sees("[data-pool=web]", "Ready")
		b.expect("document.documentElement.scrollWidth <= innerWidth", "true")
	})
	step("a lost daemon is said to be lost, and is found again", func(b *browser) {
		daemon.Kill()
		b.sees("[role=alert]", "Lost the daemon.")
		b.sees("h1", "unknown")
		options := s.Options()
		options.Listen = strings.TrimPrefix(daemon.URL, "http://")
		testcluster.Forewarm(b.t, options)
		b.expect("document.getElementById('connection').innerText", "Live")
		b.sees("h1", "needs attention")
	})
}

func holdThroughTheForm(b *browser) {
	b.signIn(roleToken("requester"))
	b.fill("[name=count]", "7")
	b.fill("[name=ttl]", "x")
	b.fill("[name=reason]", markup)
	b.counts("#suspend", 0)

	// A live update leaves the form and the focus alone.
	b.do(chromedp.Evaluate[chromedp.Void]("performance.clearResourceTimings()"))
	b.expect("performance.getEntriesByName(location.origin + '/api/v1/pools/web').length >= 2", "true")
	b.expect("document.activeElement.value", markup)

	b.press("form.hold [type=submit]")
	b.sees("#holds .answer", "Not added.", "duration")
	b.do(chromedp.SetValue(chromedp.CSS("[name=ttl]"), "1h"))
	b.press("form.hold [type=submit]")
	b.sees("#totals", "7 of 7", "1.75 an hour")
	b.sees("#sources .winner", "holds")
	b.sees("#holds li", "Ready", "by ci")
	b.expect("document.querySelector('.hold-reason').textContent", markup)
	b.counts("main script, main img", 0)

	b.press("#holds li button")
	b.press("dialog [type=submit]")
	b.sees("#totals", "2 of 2")
}

// A dry run with no cluster knows what each pool wants, but not what is warm.
func TestDashboardOfAThousandPoolsWithNoCluster(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	text.WriteString("auth: {tokens: [{name: guest, tokenFile: viewer, role: viewer}]}\npools:\n")
	for i := range 1000 {
		fmt.Fprintf(&text, "- {name: pool%03d, hardwareProfile: {cpu: 1, memory: 1Gi}, nodeCount: 3}\n", i)
	}
	daemon := testcluster.Forewarm(t, testcluster.DaemonOptions{Config: newDashboardScene(t, text.String()).Config, Args: []string{"--dry-run"}})
	// Chromium resolves this name to loopback itself, and the daemon asks for a token under any name but its own.
	b := openBrowser(t, strings.Replace(daemon.URL, "127.0.0.1", "forewarm.localhost", 1))

	t.Run("a token is asked for, and a wrong one refused", func(t *testing.T) {
		b := b.in(t)
		b.sees("h1", "Sign in")
		b.press(".refusal button")
		b.fill("dialog input", "wrong\r")
		b.sees("dialog", "not known")
		b.press("dialog [type=button]")
		b.signIn(roleToken("viewer"))
	})
	t.Run("unknown is not zero", func(t *testing.T) {
		b := b.in(t)
		b.sees("[role=alert]", "Dry run.")
		b.sees("h1", "cannot be seen")
		b.sees(".tiles", "? of 3,000", "Idle cost unknown", "Cold starts avoided unknown")
		b.sees("[data-pool=pool000]", "Unknown", "? of 3")
	})
	t.Run("the list is paged, and a search covers every page", func(t *testing.T) {
		b := b.in(t)
		b.counts("tbody tr", 50)
		b.press(".more button")
		b.counts("tbody tr", 100)
		// Unlike a keyboard, chromedp types the slash even though the page has cancelled its key.
		b.do(chromedp.KeyEvent("/\bPOOL99"))
		b.counts("tbody tr", 10)
		b.press("[value=ready]")
		b.sees(".list", "No pool matches.")
	})
	t.Run("an unknown pool is named", func(t *testing.T) {
		b := b.in(t)
		b.do(chromedp.Evaluate[chromedp.Void]("location.hash = '#/pools/nosuch'"))
		b.sees(".refusal", "No such pool", "nosuch")
	})
	for name, test := range dashboardModuleCases {
		t.Run(name, func(t *testing.T) {
			b.in(t).expect(fmt.Sprintf("import('/assets/%s').then(m => %s)", test.module, test.expression), test.want)
		})
	}
}
