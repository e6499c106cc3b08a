package warmpool

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pool/boundary"
	"github.com/forewarm/forewarm/internal/pool/definition"
)

const (
	goodSpec = `{"hardwareProfile":{"cpu":1},"nodeCount":2}`
	badSpec  = `{"hardwareProfile":{"cpu":1},"team":"other"}`
)

var monday = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

type testSet struct {
	*Set
	file    *config.File
	changed []string
}

func newTestSet(t *testing.T) *testSet {
	file, err := config.Parse("f.yaml", []byte("teams: [{name: search, namespaces: [search]}]"))
	require.NoError(t, err)
	s := &testSet{file: file}
	s.Set = NewSet(Options{
		File: func() *config.File { return file }, Changed: func(pool string) { s.changed = append(s.changed, pool) }, StatusChanged: func(string) {},
	})
	s.problem = func() error { return nil }
	return s
}

func inSearch(name string, uid types.UID, generation int64, spec string) *object {
	return &object{spec: []byte(spec), ObjectMeta: metav1.ObjectMeta{
		Namespace: "search", Name: name, UID: uid, Generation: generation, CreationTimestamp: metav1.NewTime(monday),
	}}
}

func (s *testSet) get(name string) *definition.WarmPool {
	w, _ := s.Get("search." + name)
	return w
}

func TestTheLastGoodSpecOutlastsBadOnesButNotItsWarmPool(t *testing.T) {
	s := newTestSet(t)
	inForce := func() string {
		spec, _ := s.get("ci").InForce(s.file)
		return string(spec)
	}
	s.put(inSearch("ci", "a", 1, goodSpec))
	s.put(inSearch("ci", "a", 2, badSpec))
	s.put(inSearch("ci", "a", 3, "null"))
	assert.Equal(t, goodSpec, inForce())

	s.put(inSearch("ci", "b", 1, badSpec))
	assert.Empty(t, inForce())

	forged := inSearch("ci", "c", 2, badSpec)
	forged.status.AcceptedSpec = badSpec
	s.put(forged)
	assert.Empty(t, inForce(), "a spec in the status passes the boundary too")
}

func TestAStatusWriteCausesNoPassAndADeletionEndsThePool(t *testing.T) {
	s, o := newTestSet(t), inSearch("ci", "a", 1, goodSpec)
	s.put(o)
	first := s.get("ci")
	o.status.Reason = "written"
	s.put(o)
	assert.Same(t, first, s.get("ci"))
	assert.Len(t, s.changed, 1)

	o.DeletionTimestamp = new(metav1.NewTime(monday))
	s.put(o)
	assert.Nil(t, s.get("ci"))
	assert.Len(t, s.changed, 2)
}

func TestOnlyANamespacesOldestWarmPoolsAreServed(t *testing.T) {
	s := newTestSet(t)
	const extra = 3
	var all []*object
	for i := range boundary.MaxPerNamespace + extra {
		// They arrive newest first.
		o := inSearch(fmt.Sprint("p", i), types.UID(fmt.Sprint(i)), 1, goodSpec)
		o.CreationTimestamp = metav1.NewTime(monday.Add(-time.Duration(i) * time.Minute))
		all = append(all, o)
		s.put(o)
	}
	surplus := func() (names []string) {
		for _, name := range s.Names() {
			if w, _ := s.Get(name); !w.Admitted(s.file) {
				names = append(names, w.Name)
			}
		}
		return names
	}
	assert.Equal(t, []string{"p0", "p1", "p2"}, surplus())

	s.changed = nil
	s.remove(all[50])
	assert.Equal(t, []string{"p0", "p1"}, surplus())
	assert.ElementsMatch(t, []string{"search.p2", "search.p50"}, s.changed)
}

func TestAHugeSpecIsRefusedAndNotKept(t *testing.T) {
	live := &unstructured.Unstructured{}
	require.NoError(t, live.UnmarshalJSON([]byte(`{"kind": "WarmPool", "metadata": {"namespace": "search", "name": "ci"}, "spec": {"zones": "`+strings.Repeat("a", 1<<20)+`"}}`)))
	s := newTestSet(t)
	s.put(trim(live))
	_, problems := s.get("ci").InForce(s.file)
	assert.ErrorContains(t, problems, "larger than 32 KiB")
	assert.Same(t, &oversized[0], &s.get("ci").Spec[0])
}
