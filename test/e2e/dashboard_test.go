package e2e

import (
	"fmt"
	"net/http"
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
teams: [{name: shop, namespaces: [$NS]}]
pools:
  - name: web
    team: shop
    hardwareProfile: {cpu: 100m, memory: 64Mi}
    nodeSelector: {test: $NS}
    nodeCount: 2
    costPerHour: 0.25
    windows: [{name: lunch, start: "12:00", end: "13:00", nodeCount: 2, maxNodeCount: 50}]
  - {name: stuck, hardwareProfile: {cpu: 100m}, nodeSelector: {test: nowhere}, nodeCount: 1, leadTime: 5s}
  - name: worst
    hardwareProfile: {cpu: 100m, memory: 64Mi}
    nodeSelector: {test: $NS}
    images: [example.org/$NS]
    degradedAfter: 1s
`

const markup = `<script>document.title='run'</script><img src=x>`

func roleToken(role string) string {
	if role == "admin" {
		return scene.AdminToken
	}
	return "dashboard-test-token-of-the-" + role
}

// newDashboardScene puts a token file for each role beside the configuration.
func newDashboardScene(t *testing.T, config string) *scene.Scene {
	t.Helper()
	s := scene.New(t, cluster, config)
	for _, role := range []string{"viewer", "requester", "admin"} {
		require.NoError(t, os.WriteFile(filepath.Join(s.Dir, role), []byte(roleToken(role)), 0o600))
	}
	return s
}

type dashboardScene struct {
	*scene.Scene
	proxy  *clusterProxy
	daemon *scene.Replica
	node   string
}

func (d *dashboardScene) start(listen string) {
	options := d.Options()
	options.Kubeconfig, options.Listen = d.proxy.kubeconfig, listen
	d.daemon = &scene.Replica{Daemon: testcluster.Forewarm(d.T, options), T: d.T}
}

// The steps share a daemon and a tab, and run in order.
func TestDashboard(t *testing.T) {
	t.Parallel()
	d := &dashboardScene{Scene: newDashboardScene(t, dashboardConfig), proxy: newClusterProxy(t)}
	d.node = cluster.Node(t, testcluster.Node{Zone: "tokyo-a", Labels: d.OwnNodes()})
	cluster.SetImage("example.org/"+d.Namespace, testcluster.Image{Failure: markup})
	d.InstallWarmPools()
	d.start("")
	tab := openBrowser(t, d.daemon.URL)

	tab.step("the overview has problems first", func(b *browser) {
		b.sees("h1", "2 of 3 pools need attention")
		b.expect("[...document.querySelectorAll('[data-pool]')].map(row => row.dataset.pool)", "stuck,worst,web")
		b.sees("[data-pool=worst]", "Cache degraded", "unknown")
		b.sees("[data-pool=web]", "Ready", "2 of 2", "0.50")
	})
	tab.step("a pool in trouble has a cause, a next step and the raw text", explainAPoolInTrouble)
	tab.step("pools are filtered by team and origin", d.filterByTeamAndOrigin)
	tab.step("a WarmPool is found by its origin, and has a page", d.findAWarmPool)
	tab.step("a pool's page shows its parts, and no controls without a token", func(b *browser) {
		b.press("[data-pool=web] a")
		b.sees("#chart", "Asia/Tokyo", "Wanted 2", "Warm 2")
		b.sees("#sources .winner", "nodeCount", "wins")
		b.sees("#zones", "tokyo-a", "2 of 2")
		b.sees("#settings", "Origin File", "Team shop")
		b.counts("#week .strip", 7)
		b.fill(".plots", kb.ArrowRight)
		b.sees("#chart", "Wanted 2", "Warm unknown")
		b.counts("form.hold, #suspend", 0)
	})
	tab.step("a requester adds a hold and releases it", holdThroughTheForm)
	tab.step("a hold is refused in the form's words", refuseHoldsInTheFormsWords)
	tab.step("after a lost answer, only the same hold has the same id", d.holdAfterLostAnswers)
	tab.step("a floor asks for a selector if the pool has none", d.holdAFloorWithItsOwnSelector)
	tab.step("the week goes forward, and lists a day's windows and holds", d.readTheWeekAhead)
	tab.step("a slow suspension cannot seem to be cancelled", suspendSlowly)
	tab.step("a message goes once someone else undoes the change", d.resumeAndBeOverruled)
	tab.step("going back closes a dialog", func(b *browser) {
		b.press("#suspend")
		b.counts("dialog", 1)
		b.run("history.back()")
		b.counts("dialog", 0)
	})
	tab.step("a registry's error is text, by node, and an admin opens and closes the breaker", d.switchTheBreaker)
	tab.step("the form shows why a hold will have no effect", func(b *browser) {
		d.Write(strings.Replace(dashboardConfig, "degradedAfter: 1s", "degradedAfter: 1s\n    workload: {kind: Deployment, name: gone}", 1))
		b.sees("#conditions", "Workload missing")
		b.addHold(map[string]string{"count": "1"})
		b.sees("#holds .answer", "Added", "is frozen, so its count cannot rise")
	})
	tab.step("every page fits a small phone", fitAPhone)
	tab.step("with the cluster unreachable, no pool is ready", d.loseTheCluster)
	tab.step("a lost daemon is said to be lost, and is found again", d.loseTheDaemon)
	tab.step("a shortage keeps its age through a restart", d.dateAShortageByItsPod)
}

func (d *dashboardScene) filterByTeamAndOrigin(b *browser) {
	const names = "[...document.querySelectorAll('[data-pool]')].map(row => row.dataset.pool)"
	b.counts("[aria-label=Origin]", 0)
	d.daemon.Must(b.t, http.MethodPatch, "/api/v1/pools/adhoc", `{"hardwareProfile": {"cpu": "100m"}, "costPerHour": 0.004}`)
	b.sees("[data-pool=adhoc] .name", "API")
	b.sees("[data-pool=web] .name", "shop · File")

	b.choose("[aria-label=Team]", "shop")
	b.expect(names, "web")
	b.choose("[aria-label=Origin]", "API")
	b.sees(".list", "No pool matches.")
	b.choose("[aria-label=Team]", "No team")
	b.expect(names, "adhoc")

	b.press("[data-pool=adhoc] a")
	b.sees("#settings", "Origin API", "0.004 an hour")
	b.press(".back")
	b.choose("[aria-label=Team]", "")
	b.choose("[aria-label=Origin]", "")
}

func (d *dashboardScene) findAWarmPool(b *browser) {
	d.ApplyWarmPool(d.Namespace, "ci-runners", "hardwareProfile: {cpu: 1}")
	b.sees("[aria-label=Origin]", "WarmPool")
	b.choose("[aria-label=Origin]", "WarmPool")
	b.counts("[data-pool]", 1)
	b.press("[data-pool] a")
	b.sees("h1", d.Namespace+".ci-runners")
	b.sees("#settings", "Origin WarmPool", "Team shop")
	b.press(".back")
	b.choose("[aria-label=Origin]", "")
}

func (d *dashboardScene) switchTheBreaker(b *browser) {
	b.press("[data-pool=worst] a")
	b.sees("#cache li", d.node, markup)
	b.counts("main script, main img", 0)
	for _, state := range []struct{ badge, message string }{{"Opened by hand", "is open."}, {"Closed", "is closed."}} {
		b.press("#breaker")
		b.press("dialog [type=submit]")
		b.sees("#cache", state.badge)
		b.sees(".page > .answer", state.message)
	}
}

func fitAPhone(b *browser) {
	for _, page := range []struct{ address, part string }{{"#/pools/web", "#agenda"}, {"#/", ".pools"}} {
		b.run(fmt.Sprintf("location.hash = %q", page.address))
		b.counts(page.part, 1)
		b.fitsAPhone()
	}
}

// Chromium resolves this name to loopback itself, and the daemon asks for a token under any name but its own.
func byAnotherName(url string) string {
	return strings.Replace(url, "127.0.0.1", "forewarm.localhost", 1)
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
	b := openBrowser(t, byAnotherName(daemon.URL))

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
		b.sees(".tiles", "? of 3,000", "Cost this month unknown", "Saved starts this month unknown")
		b.sees("[data-pool=pool000]", "Unknown", "? of 3")
	})
	t.Run("the list is paged, going back returns to the place in it, and a search covers every page", func(t *testing.T) {
		b := b.in(t)
		b.counts("tbody tr", 50)
		b.press(".more button")
		b.counts("tbody tr", 100)

		b.run("document.querySelector('[data-pool=pool070] a').focus(); window.place = scrollY")
		b.press("[data-pool=pool070] a")
		b.sees("h1", "pool070")
		b.expect("scrollY", "0")
		b.run("history.back()")
		b.expect("place > 0 && scrollY === place && document.querySelectorAll('tbody tr').length", "100")

		// Unlike a keyboard, chromedp types the slash even though the page has cancelled its key.
		b.do(chromedp.KeyEvent("/\bPOOL99"))
		b.counts("tbody tr", 10)
		b.press("[value=ready]")
		b.sees(".list", "No pool matches.")
	})
	t.Run("an unknown pool is named", func(t *testing.T) {
		b := b.in(t)
		b.run("location.hash = '#/pools/search.no-such'")
		b.sees(".refusal", "No such pool", "search.no-such")
	})
	for name, test := range dashboardModuleCases {
		t.Run(name, func(t *testing.T) {
			b.in(t).expect(fmt.Sprintf("import('/assets/%s').then(m => %s)", test.module, test.expression), test.want)
		})
	}
}
