package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var sigV4Header = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=EXAMPLEKEY/(\d{8}/eu-west-1/aps/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`)

// signedWith checks a request as the specification of Signature Version 4 says, and shares no code with the signer.
func signedWith(secret string, r *http.Request, body []byte) bool {
	parts := sigV4Header.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return false
	}
	scope, names, signature := parts[1], parts[2], parts[3]
	r.Header.Set("Host", r.Host)
	var headers strings.Builder
	for name := range strings.SplitSeq(names, ";") {
		fmt.Fprintf(&headers, "%s:%s\n", name, r.Header.Get(name))
	}
	canonical := fmt.Sprintf("%s\n%s\n%s\n%s\n%s\n%x", r.Method, r.URL.EscapedPath(), r.URL.RawQuery, &headers, names, sha256.Sum256(body))
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4" + secret)
	for _, text := range append(strings.Split(scope, "/"), toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == signature
}

func TestQueriesAreSignedWithSigV4(t *testing.T) {
	// The keys are made up, and nothing may look for real ones.
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "",
	} {
		t.Setenv(name, value)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		form, _ := url.ParseQuery(string(body))
		if !signedWith("made-up-secret", r, body) || r.Header.Get("X-Team") != "shop" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":[[%s,"42"]]}]}}`, form.Get("end"))
	}))
	defer server.Close()
	backtest := func(httpConfig string) result {
		return forewarm(t, "backtest", "--until", "2027-03-01T09:00", "--for", "1h", "-o", "csv", "--config", writeFile(t, "forewarm.yaml", fmt.Sprintf(`
prometheus: {url: %s/workspaces/ws-1, httpConfig: {http_headers: {X-Team: {values: [shop]}}, %s}}
pools: [{name: web, hardwareProfile: {cpu: 1}, forecast: {query: 'sum(rate(requests{app="a b"}[2m]))'}}]`, server.URL, httpConfig)))
	}

	assert.Equal(t, result{stdout: "timestamp,demand,bound\n2027-03-01T09:00:00Z,42,42\n"},
		backtest("sigv4: {region: eu-west-1, access_key: EXAMPLEKEY, secret_key: made-up-secret}"))
	for httpConfig, want := range map[string]string{
		"sigv4: {region: eu-west-1, access_key: EXAMPLEKEY, secret_key: made-up-wrong}":                               "403 Forbidden; check the credentials",
		"sigv4: {region: eu-west-1, secret_key: made-up-secret}":                                                      "Access key and Secret Key",
		"sigv4: {regoin: eu-west-1, access_key: EXAMPLEKEY, secret_key: made-up-secret}":                              `region`,
		"bearer_token: made-up-token, sigv4: {region: eu-west-1, access_key: EXAMPLEKEY, secret_key: made-up-secret}": "keep only one",
	} {
		got := backtest(httpConfig)
		assert.Equal(t, exitFailure, got.status)
		assert.Contains(t, got.stderr, want)
		assert.NotContains(t, got.stderr, "made-up")
	}
}
