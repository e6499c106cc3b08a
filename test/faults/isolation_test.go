package faults

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestPoolsWhoseWritesHangDoNotStopAnother(t *testing.T) {
	const hanging = 48 // more than the daemon has writers
	cluster := testcluster.New(t, testcluster.Options{NoControllers: true, NoScheduler: true})
	config := func(count int) string {
		pools := "$AUTH\npools:\n  - {name: well, hardwareProfile: {cpu: 1}}\n"
		for i := range hanging {
			pools += fmt.Sprintf("  - {name: p%d, hardwareProfile: {cpu: 1}, nodeCount: %d}\n", i, count)
		}
		return pools
	}
	s := scene.New(t, cluster, config(0))

	var entered, timedOut atomic.Int32
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		entered.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		case <-time.After(29 * time.Second): // the API server is about to give up on this call
			timedOut.Add(1)
		}
	}))
	t.Cleanup(webhook.Close)
	_, err := cluster.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(t.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "hang"},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "hang.example.org", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &webhook.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw}),
			},
			MatchConditions: []admissionv1.MatchCondition{{Name: "ill", Expression: `request.name != "c3pp-well"`}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments", "deployments/scale"}},
			}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	replica := s.Start()
	s.WaitForCount("well", 0)
	for i := range hanging {
		s.WaitForCount(fmt.Sprintf("p%d", i), 0)
	}
	s.Write(config(1))
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.GreaterOrEqual(c, entered.Load(), int32(32)) })

	replica.Must(t, http.MethodPut, "/api/v1/pools/well/holds/a", `{"nodeCount": 4, "ttl": "1h"}`)
	s.WaitForCount("well", 4)
	assert.Zero(t, timedOut.Load(), "the pool was written before any of the others' calls ran out")
}
