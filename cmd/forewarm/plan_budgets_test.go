package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPlanSetsAMonthsCostBesideEachBudget(t *testing.T) {
	path := writeFile(t, "forewarm.yaml", `
timezone: Europe/Berlin
prices: {cpu: 0.25}
budget: {monthly: 5000}
teams: [{name: search, budget: {monthly: 500}}]
pools:
  - {name: web, team: search, hardwareProfile: {cpu: 4}, nodeCount: 1, budget: {daily: 24}}
  - {name: follower, workload: {kind: Deployment, name: shop}, nodeCount: 1}
`)
	_, table, _ := strings.Cut(forewarm(t, "plan", "-c", path, "--from", "2027-10-12").stdout, "Budgets, ")
	assert.Equal(t, `against the schedule from 2027-10-01 to 2027-10-31. A daily one is set against the dearest day.

FOR          PERIOD   BUDGET   SCHEDULED        RUNS OUT
all pools    monthly  5000.00  at least 745.00  -
team search  monthly  500.00   745.00           2027-10-21
pool web     daily    24.00    25.00            2027-10-31

These pools are left out, because their size, and so their price, is known only in the cluster: follower.
`, table)
	assert.NotContains(t, forewarm(t, "plan", "-c", path, "--pool", "web").stdout, "team search")
}
