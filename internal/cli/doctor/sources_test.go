package doctor

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func TestQueriesThatGiveNoSingleNumber(t *testing.T) {
	f, prometheus := newFixture(t), testcluster.NewPrometheus(t, testcluster.PrometheusOptions{})
	samples := []testcluster.Sample{{Time: time.Now().Add(-time.Second), Value: 3}}
	require.NoError(t, prometheus.Load(t.Context(),
		testcluster.Series{Name: "jobs", Labels: map[string]string{"queue": "a"}, Samples: samples},
		testcluster.Series{Name: "jobs", Labels: map[string]string{"queue": "b"}, Samples: samples},
	))
	server := `prometheus: {url: "` + prometheus.URL + `"}`

	f.configure(server, "forecast: {query: sum(jobs)}, triggers: [{name: t, query: sum(jobs)}]").finds()
	f.configure(server, "forecast: {query: sum(jbos)}").finds("error query … the forecast … returns no data … or vector(0)")
	f.configure(server, "triggers: [{name: many, query: jobs}, {name: broken, query: 'sum(jobs'}]").
		finds("error query … trigger many … 2 series … sum(...)", "error query … trigger broken … 400")

	f.configure(server, "forecast: {query: sum(jobs), prometheus: {httpConfig: {bearer_token_file: only-in-the-pod}}}").
		finds("warning query … cannot be read from here … only-in-the-pod")
	prometheus.Stop()
	f.configure(server, "forecast: {query: sum(jobs)}").finds("warning query … cannot be read from here … run doctor there")
}

func TestADocumentThatLacksTheValue(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"waiting": 4}`) }))
	defer server.Close()
	f, trigger := newFixture(t), `triggers: [{name: queue, url: "`+server.URL+`", valueLocation: `
	f.pool(trigger + "waiting}]").finds()
	f.pool(trigger + "queued}]").finds(`error query … trigger queue … nothing at valueLocation "queued"`)
}

func TestACalendarThatDoesNotLoad(t *testing.T) {
	newFixture(t).configure("calendars: {exams: {ics: absent.ics}, unused: {ics: absent.ics}}", "windows: [{calendar: exams, nodeCount: 1}]").
		finds("warning calendar … calendar exams … no such file")
}

func TestACalendarPatternThatMatchesNoEvent(t *testing.T) {
	classes, err := filepath.Abs("../../../examples/jupyterhub/classes.ics")
	require.NoError(t, err)
	newFixture(t).configure("calendars: {exams: {ics: "+classes+", match: Exam}}", "windows: [{calendar: exams, nodeCount: 1}]").
		finds(`warning calendar … calendar exams … match "Exam" matches no event`)
}
