package server

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnAdministratorOfOnePoolKeepsToWhatTheFileSetsForIt(t *testing.T) {
	t.Parallel()
	f := start(t, "teams: [{name: shop}]"+twoPools)
	for _, token := range []string{tokenOf("webadmin"), f.bind("limited", "pools", "patch", "web")} {
		for body, refusal := range map[string]string{
			`{"maxNodeCount": 31}`: "cannot raise maxNodeCount",
			`{"windows": [{"days": "mon", "maxNodeCount": 1, "add": true}]}`: "cannot raise maxNodeCount",
			`{"costPerHour": 0}`:            "cannot set costPerHour",
			`{"namespace": "other"}`:        "cannot set namespace",
			`{"team": "shop"}`:              "cannot set team",
			`{"limits": {"cpu": 1000}}`:     "cannot set limits",
			`{"priorityClassName": "high"}`: "cannot set priorityClassName",
		} {
			assertRefused(t, f.send(token, http.MethodPatch, web, body), http.StatusForbidden, refusal)
		}
	}
	assert.Empty(t, f.stored("web"))

	f.change(http.MethodPatch, web, `{"maxNodeCount": 50, "costPerHour": 0}`)
	for _, body := range []string{`{"nodeCount": 9}`, `{"windows": [{"days": "mon", "nodeCount": 4}]}`, `{"maxNodeCount": 30}`} {
		assert.Equal(t, http.StatusOK, f.send(tokenOf("webadmin"), http.MethodPatch, web, body).status, body)
	}
}

func TestWithoutTeamsAnAdministratorOfOnePoolSetsAnyField(t *testing.T) {
	t.Parallel()
	answer := start(t, twoPools).send(tokenOf("webadmin"), http.MethodPatch, web, `{"maxNodeCount": 31, "costPerHour": 0}`)
	assert.Equal(t, http.StatusOK, answer.status, answer.body)
}

func TestTheAPICannotMakeAPoolUnderAWarmPoolsName(t *testing.T) {
	t.Parallel()
	f := start(t, twoPools)
	assertRefused(t, f.admin(http.MethodPatch, "/api/v1/pools/search.ci", `{"hardwareProfile": {"cpu": 1}}`), http.StatusNotFound, "no WarmPool ci in namespace search")
	assert.Empty(t, f.stored("search.ci"))
}
