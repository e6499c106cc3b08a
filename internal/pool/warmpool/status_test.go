package warmpool

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/money/budget"
	"github.com/forewarm/forewarm/internal/pass"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/provisioner"
)

// viewOf is a WarmPool after its specs in turn, and a pass that finds the cluster as given.
func viewOf(t *testing.T, cluster provisioner.Status, specs ...string) view {
	s := newTestSet(t)
	for i, spec := range specs {
		s.put(inSearch("ci", "a", int64(i+1), spec))
	}
	daemon := snapshot.Daemon{Namespace: "ops", Owner: provisioner.Owner{Instance: "forewarm"}, Config: s.file, WarmPools: s.Set}
	p := pass.Begin(pass.State{}, pass.Input{
		Now: monday, Steady: monday, Replica: daemon, Definition: definition.Of(definition.Facts{Name: "search.ci", Sources: daemon.Sources()}, monday),
	})
	if decided := p.Step(budget.Bounds{}); decided != nil {
		cluster.DesiredPods = decided.Decision.Count
	}
	out := p.Finish(cluster)
	current, _ := s.lookUp("search.ci")
	return view{entry: current, daemon: daemon, shown: out.Snapshot, applied: true, now: monday}
}

func seen(warm int, problems ...string) provisioner.Status {
	status := provisioner.Status{Known: true, Warm: warm}
	for _, problem := range problems {
		status.Conditions = append(status.Conditions, newCondition(problem, true, "Cause", "Words."))
	}
	return status
}

func statusOf(t *testing.T, v view) Status {
	status, known := v.next()
	require.True(t, known)
	return status
}

func TestReadyMeansAppliedAndWarmMeansCapacity(t *testing.T) {
	for want, v := range map[string]view{
		"True/Applied True/CapacityIsWarm":      viewOf(t, seen(2), goodSpec),
		"True/Applied False/WarmingUp":          viewOf(t, seen(1, condition.Short.Type), goodSpec),
		"True/Applied Unknown/NotSeen":          viewOf(t, provisioner.Status{}, goodSpec),
		"True/Applied True/NothingDesired":      viewOf(t, seen(0), `{"hardwareProfile":{"cpu":1}}`),
		"False/NameConflict False/WarmingUp":    viewOf(t, seen(0, condition.NameConflict.Type), goodSpec),
		"False/InvalidSpec True/CapacityIsWarm": viewOf(t, seen(2), goodSpec, badSpec),
		"False/InvalidSpec False/NotReady":      viewOf(t, seen(0), badSpec),
	} {
		c := statusOf(t, v).Conditions
		assert.Equal(t, want, fmt.Sprintf("%s/%s %s/%s", c[0].Status, c[0].Reason, c[1].Status, c[1].Reason))
	}

	v := viewOf(t, seen(2), goodSpec)
	v.applied = false
	_, known := v.next()
	assert.False(t, known, "nothing is said until the objects are written")
}

func TestAStatusIsWrittenOnlyWhenItChangesAndAtItsPace(t *testing.T) {
	v := viewOf(t, seen(2), `{"hardwareProfile":{"cpu":1},"nodeCount":2,"windows":[{"days":"fri","nodeCount":5}]}`)
	v.spend = new(1.0)
	stored, err := json.Marshal(statusOf(t, v))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(stored, &v.status))
	assert.Equal(t, time.Date(2027, 3, 4, 23, 55, 0, 0, time.UTC), v.status.NextChange.UTC())
	v.now = monday.Add(time.Minute)

	for name, c := range map[string]struct {
		change func(*Status)
		after  time.Duration
	}{
		"nothing":            {func(*Status) {}, -1},
		"the warm count":     {func(s *Status) { s.Warm = new(1) }, time.Second},
		"the generation":     {func(s *Status) { s.ObservedGeneration++ }, time.Second},
		"the reason's words": {func(s *Status) { s.Reason += "!" }, 30 * time.Second},
		"spend":              {func(s *Status) { s.Spend = "1.01" }, time.Hour},
		"another installation, with no team": {func(s *Status) {
			s.ServedBy, s.Conditions = "other/forewarm", []metav1.Condition{newCondition(conditionReady, false, reasonNoTeam, "")}
		}, -1},
		"another installation, which has applied it": {func(s *Status) { s.ServedBy = "other/forewarm" }, time.Second},
	} {
		next := statusOf(t, v)
		c.change(&next)
		if at, differs := due(v.status, next, monday); assert.Equal(t, c.after > 0, differs, name) && differs {
			assert.Equal(t, c.after, at.Sub(monday), name)
		}
	}
}

// A field that the API server dropped would be written again for ever.
func TestTheCRDHasEveryFieldOfTheStatus(t *testing.T) {
	text, err := os.ReadFile("../../../deploy/crds/warmpools.yaml")
	require.NoError(t, err)
	crd, err := yaml.YAMLToJSON(text)
	require.NoError(t, err)
	var inCRD, inGo []string
	for name := range gjson.GetBytes(crd, "spec.versions.0.schema.openAPIV3Schema.properties.status.properties").Map() {
		inCRD = append(inCRD, name)
	}
	for field := range reflect.TypeFor[Status]().Fields() {
		inGo = append(inGo, strings.TrimSuffix(field.Tag.Get("json"), ",omitempty"))
	}
	assert.ElementsMatch(t, inCRD, inGo)
}
