package budget

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/api"
	"github.com/forewarm/forewarm/internal/ledger"
	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/scheduler"
)

// rig is a daemon in small: placeholders are bound as soon as they are decided, and each costs 1 an hour.
type rig struct {
	*Tracker
	t         *testing.T
	now       time.Time
	file      *config.File
	overrides map[string]string
	holds     []scheduler.Hold
	queue     []string
	counts    map[string]int
	said      map[string]Condition
}

// newRig starts at midnight on Monday 4 January 2027 in Berlin.
func newRig(t *testing.T, text string) *rig {
	file, err := config.Parse("f.yaml", []byte("timezone: Europe/Berlin\nprices: {cpu: 1, nvidia.com/gpu: 0}\nx-p: &p {hardwareProfile: {cpu: 1}, leadTime: 0s}\n"+text))
	require.NoError(t, err)
	r := &rig{t: t, file: file, now: time.Date(2027, 1, 4, 0, 0, 0, 0, file.Timezone()), overrides: map[string]string{}, counts: map[string]int{}, said: map[string]Condition{}}
	clock := func() time.Time { return r.now }
	r.Tracker = NewTracker(ledger.New(ledger.Options{Now: clock, Steady: clock}), func(pool string) { r.queue = append(r.queue, pool) })
	r.ledger.SetZone(file.Timezone())
	r.pass(file.PoolNames()...)
	return r
}

func (r *rig) pass(pools ...string) {
	for r.queue = append(r.queue, pools...); len(r.queue) > 0; r.queue = r.queue[1:] {
		require.Less(r.t, len(r.queue), 100, "the passes do not settle")
		settings, problems := r.file.Resolve(r.queue[0], []byte(r.overrides[r.queue[0]]))
		require.Empty(r.t, problems)
		bounds := r.BoundsOf(settings, r.file)
		pool := &snapshot.Pool{Name: settings.Name, At: r.now, Config: settings, Inputs: scheduler.Inputs{Caps: bounds.Caps, Holds: r.holds}}
		pool.Decision = pool.DecideAt(r.now)
		r.counts[pool.Name], r.said[pool.Name] = pool.Decision.Count, bounds.Condition
		r.ledger.Observe(pool.Name, ledger.Observation{
			Known: true, Placeholders: slices.Repeat([]ledger.Placeholder{{Node: "n"}}, pool.Decision.Count),
			Scheduled: pool.Decision.Proposals[0].Count, Terms: &ledger.Terms{Team: settings.Team, Price: settings.Price()},
		})
		r.Decided(pool, r.file)
	}
}

func (r *rig) wait(d time.Duration) {
	r.now = r.now.Add(d)
	r.Project(r.file)
	r.Check(r.file)
	r.pass()
}

func (r *rig) list() api.SpendList { return r.List(r.file, func(string) bool { return true }) }

func TestABudgetIsAtRiskThenSpentThenNewAtMidnight(t *testing.T) {
	for reason, text := range map[string]string{
		"PoolBudget":  "pools: [{<<: *p, name: a, nodeCount: 4, budget: {daily: 8}}]",
		"TeamBudget":  "teams: {name: t, budget: {daily: 8}}\npools: [{<<: *p, name: a, team: t, nodeCount: 1}, {<<: *p, name: b, team: t, nodeCount: 3}]",
		"TotalBudget": "budget: {daily: 8}\npools: [{<<: *p, name: a, nodeCount: 1}, {<<: *p, name: b, nodeCount: 3}]",
	} {
		r := newRig(t, text)
		stands := func(condition string, count int) {
			t.Helper()
			assert.Equal(t, []string{condition, reason}, []string{r.said["a"].Type, r.said["a"].Reason})
			assert.Equal(t, count, r.counts["a"]+r.counts["b"], reason)
		}
		r.wait(2*time.Hour - time.Second)
		stands(snapshot.ConditionBudgetAtRisk, 4)
		r.wait(time.Second)
		stands(snapshot.ConditionBudgetExhausted, 0)
		assert.Contains(t, r.said["a"].Message, "until Tue 5 Jan 00:00 CET")
		assert.Equal(t, r.now.Add(22*time.Hour).UTC(), r.pools["a"].Changes(r.now.AddDate(0, 0, 2), 1)[0].At, "the rise is foreseen")
		r.wait(22 * time.Hour)
		stands(snapshot.ConditionBudgetAtRisk, 4)
	}
}

func TestRaisingAPoolsBudgetDoesNotLiftItsTeams(t *testing.T) {
	r := newRig(t, "teams: {name: t, budget: {monthly: 3}}\npools: [{<<: *p, name: a, team: t, nodeCount: 1, budget: {daily: 1}}]")
	r.wait(time.Hour)
	require.Zero(t, r.counts["a"])
	r.overrides["a"] = `{"budget": {"daily": 100}}`
	r.pass("a")
	require.Equal(t, 1, r.counts["a"])
	r.wait(2 * time.Hour)
	assert.Equal(t, "The pool asks for 1, cut to 0 by the monthly budget of 3 for team t.", r.pools["a"].Decision.Reason)
}

func TestAPoolThatGoesLeavesItsSpendWithItsTeam(t *testing.T) {
	r := newRig(t, "teams: {name: t, budget: {monthly: 10}}\npools: [{<<: *p, name: a, team: t, nodeCount: 9}, {<<: *p, name: b, team: t, nodeCount: 1}]")
	r.wait(time.Hour - time.Minute)
	r.ledger.Close("a")
	r.Remove("a", r.file)
	r.wait(11 * time.Minute)
	assert.Zero(t, r.counts["b"])
}

func TestATeamsCapsAreSharedAndHandedOn(t *testing.T) {
	r := newRig(t, `
teams: [{name: t, maxNodeCount: 10, limits: {nvidia.com/gpu: 2}}]
pools:
  - {<<: *p, name: a, team: t, nodeCount: 10, budget: {daily: 4}}
  - {<<: *p, name: b, team: t, nodeCount: 10}
  - {name: gpu, team: t, nodeCount: 5, hardwareProfile: {computeKind: gpu}}
  - {<<: *p, name: outside, nodeCount: 30}`)
	assert.Equal(t, map[string]int{"a": 4, "b": 4, "gpu": 2, "outside": 30}, r.counts)
	assert.Equal(t, "the maxNodeCount of team t", r.pools["a"].Decision.Cap.By)
	r.wait(time.Hour)
	assert.Equal(t, map[string]int{"a": 0, "b": 8, "gpu": 2, "outside": 30}, r.counts, "a pool that is stopped takes no share")
	r.Remove("b", r.file)
	r.pass("gpu")
	assert.Equal(t, scheduler.Cap{By: "the limits of team t", Count: 2}, *r.pools["gpu"].Decision.Cap)
}

func TestLimitsAloneAreSharedEvenlyInTheResource(t *testing.T) {
	r := newRig(t, "teams: {name: t, limits: {cpu: 12}}\npools: [{<<: *p, name: a, team: t, nodeCount: 9}, {name: b, team: t, nodeCount: 9, hardwareProfile: {cpu: 3}}]")
	assert.Equal(t, map[string]int{"a": 6, "b": 2}, r.counts)
}

func TestAProjectionIsTheScheduleAheadAndTheRecentPace(t *testing.T) {
	r := newRig(t, `pools: [{<<: *p, name: a, budget: {monthly: 1100}, windows: [{days: mon-fri, start: "08:00", end: "18:00", nodeCount: 5}]}]`)
	r.wait(0)
	month := r.list().Pools[0].Month
	assert.InDelta(t, 20*10*5, *month.Projected, 1e-6, "twenty working days are left")
	assert.Equal(t, api.BudgetOK, month.State)
	assert.Empty(t, r.said["a"])

	r.holds = []scheduler.Hold{{ID: "h", NodeCount: 2, Interval: scheduler.Interval{End: r.now.Add(2 * time.Hour)}}}
	r.pass("a")
	r.wait(2 * time.Hour)
	r.pass("a")
	r.wait(2 * time.Hour)
	spend := r.list().Pools[0]
	assert.InDelta(t, 4+50+20, *spend.Day.Projected, 1e-6, "four node-hours in four hours is a pace of one")
	assert.InDelta(t, 4+1000+28*24-4, *spend.Month.Projected, 1e-6)
	assert.Equal(t, snapshot.ConditionBudgetAtRisk, r.said["a"].Type)
	assert.Equal(t, spend, *r.SpendOf(r.pools["a"]))
}

func TestAPoolWhoseRequestsHaveNoPriceIsStopped(t *testing.T) {
	r := newRig(t, "budget: {daily: 1}\npools: [{<<: *p, name: a}]")
	pool := r.pools["a"].Config
	pool.Prices = config.Prices{"memory": 1}
	bounds := r.BoundsOf(pool, r.file)
	assert.Equal(t, []scheduler.Cap{{By: "the lack of a price"}}, bounds.Caps)
	assert.Equal(t, "NoPrice", bounds.Condition.Reason)
}

func TestACallerSeesOnlyTheSumsOfPoolsThatItMayView(t *testing.T) {
	r := newRig(t, "teams: [{name: t}, {name: u}]\npools: [{<<: *p, name: a, team: t}, {<<: *p, name: b, team: u}, {<<: *p, name: c, team: u}]")
	list := r.List(r.file, func(pool string) bool { return pool == "a" || pool == "b" })
	assert.Nil(t, list.Total)
	assert.Len(t, list.Pools, 2)
	require.Len(t, list.Teams, 1)
	assert.Equal(t, "t", list.Teams[0].Team)
}
