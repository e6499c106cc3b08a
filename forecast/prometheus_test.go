package forecast_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/forecast"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func connect(t *testing.T, address string, httpConfig promconfig.HTTPClientConfig) *forecast.Prometheus {
	t.Helper()
	client, err := forecast.NewSignedPrometheus(address, httpConfig, nil)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestARealPrometheus(t *testing.T) {
	t.Parallel()
	server := testcluster.NewPrometheus(t, testcluster.PrometheusOptions{})
	now := time.Now().UTC().Truncate(time.Minute)
	want := generate(now.Add(time.Minute-9*day), 9*day, time.Minute, wave)
	var samples []testcluster.Sample
	for _, sample := range want {
		samples = append(samples, testcluster.Sample{Time: sample.At, Value: sample.Value})
	}
	require.NoError(t, server.Load(t.Context(),
		testcluster.Series{Name: "demand", Labels: map[string]string{"app": "shop"}, Samples: samples},
		testcluster.Series{Name: "demand", Labels: map[string]string{"app": "blog"}, Samples: samples[len(samples)-5:]},
	))
	client := connect(t, server.URL, promconfig.DefaultHTTPClientConfig)

	t.Run("more than 11,000 points come whole and aligned", func(t *testing.T) {
		got, err := client.Range(t.Context(), `demand{app="shop"}`, now.Add(-10*day-17*time.Second), now.Add(31*time.Second), time.Minute)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	})
	t.Run("a vector and a scalar are both values", func(t *testing.T) {
		for _, query := range []string{`demand{app="shop"}`, `scalar(demand{app="shop"})`} {
			got, err := client.Value(t.Context(), query, now)
			require.NoError(t, err)
			assert.Equal(t, want[len(want)-1].Value, got)
		}
	})
	for query, want := range map[string]string{
		"demand":               "returns 2 series and must return one; wrap it in sum(...)",
		"sum(demand":           "400 Bad Request",
		"demand + on() demand": "422 Unprocessable Entity: found duplicate series",
	} {
		t.Run(query, func(t *testing.T) {
			_, err := client.Value(t.Context(), query, now)
			assert.ErrorContains(t, err, want)
			_, err = client.Range(t.Context(), query, now.Add(-time.Hour), now, time.Minute)
			assert.ErrorContains(t, err, want)
		})
	}
	for query, want := range map[string]string{
		"nothing": "returns no data", "vector(0/0)": "NaN", "vector(1/0)": "infinite", "vector(-2)": "negative (-2)",
		"vector(1e300)": "too large to be demand (1e+300)", "demand[5m]": "does not return a number",
	} {
		t.Run(query, func(t *testing.T) {
			_, err := client.Value(t.Context(), query, now)
			assert.ErrorContains(t, err, want)
		})
	}

	server.Stop()
	_, err := client.Value(t.Context(), "vector(1)", now)
	assert.ErrorContains(t, err, "connection refused")
}

// Proxies and other implementations give these answers, which Prometheus itself cannot be made to give.
func TestBadAnswersNameTheirCauseAndNoSecret(t *testing.T) {
	t.Parallel()
	const success = `{"status":"success",%s"data":{"resultType":"matrix","result":[%s]}}`
	for want, test := range map[string]struct {
		status int
		body   string
	}{
		"401 Unauthorized; check the credentials":   {401, `{"error":"bad token s3cret-file"}`},
		"403 Forbidden; check the credentials":      {403, "s3cret-file"},
		"404 Not Found; check the URL's path":       {404, ""},
		"502 Bad Gateway":                           {502, "<html>s3cret-file</html>"},
		"503 Service Unavailable: query timed out":  {503, `{"status":"error","error":"query timed out"}`},
		"for <secret> <secret> <secret>  [2J":       {422, `{"error":"for s3cret-url s3cret-query s3cret-token \u001b[2J"}`},
		"not from a Prometheus API":                 {200, "<html>Sign in, s3cret-file</html>"},
		"check the URL, and any login page":         {200, `{"status":"success","data":{"resultType":"matr`},
		"may be partial: store 3 did not answer":    {200, fmt.Sprintf(success, `"warnings":["store 3 did not answer"],`, "")},
		"some of the server's storage did not resp": {200, fmt.Sprintf(success, `"isPartial":true,`, "")},
		"too large": {200, strings.Repeat(" ", 9<<20)},
	} {
		t.Run(want, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, "/prefix/api/v1", r.URL.Path[:len("/prefix/api/v1")])
				w.WriteHeader(test.status)
				fmt.Fprint(w, test.body)
			}))
			defer server.Close()
			address := strings.Replace(server.URL, "//", "//me:s3cret-url@", 1) + "/prefix?key=s3cret-query"
			client := connect(t, address, promconfig.HTTPClientConfig{Authorization: &promconfig.Authorization{Type: "Bearer", Credentials: "s3cret-token"}})
			_, rangeErr := client.Range(t.Context(), "demand", monday, monday, time.Minute)
			_, valueErr := client.Value(t.Context(), "demand", monday)
			for _, err := range []error{rangeErr, valueErr} {
				require.ErrorContains(t, err, want)
				assert.NotContains(t, err.Error(), "s3cret")
			}
		})
	}
}

func TestAHintIsNoPartialAnswer(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"status":"success","warnings":["PromQL info: metric might not be a counter"],"data":{"resultType":"scalar","result":[1,"3"]}}`)
	}))
	defer server.Close()
	value, err := connect(t, server.URL, promconfig.DefaultHTTPClientConfig).Value(t.Context(), "demand", monday)
	require.NoError(t, err)
	assert.Equal(t, 3.0, value)
}

func TestASlowServerIsGivenUpOn(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer server.Close()
	defer close(release)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := connect(t, server.URL+"?key=s3cret", promconfig.DefaultHTTPClientConfig).Value(ctx, "demand", monday)
	assert.EqualError(t, err, "query Prometheus at "+server.Listener.Addr().String()+": no answer in time")
}
