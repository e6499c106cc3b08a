package provisioner

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// mutateDeployments installs a webhook that points the image at a mirror, and stamps each write differently.
func (f *fixture) mutateDeployments() {
	var calls atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if !assert.NoError(f.t, json.NewDecoder(r.Body).Decode(&review)) {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
			Patch: fmt.Appendf(nil, `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"mirror/pause"},
				{"op":"add","path":"/spec/template/metadata/annotations/stamp","value":"%d"}]`, calls.Add(1)),
		}
		assert.NoError(f.t, json.NewEncoder(w).Encode(review))
	}))
	f.t.Cleanup(server.Close)
	create(f.t, kube.Client.AdmissionregistrationV1().MutatingWebhookConfigurations(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: f.namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "mirror.example.org", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			ClientConfig: f.webhookAt(server), NamespaceSelector: f.ownNamespace(),
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
			}},
		}},
	})
	f.eventually(func(c *assert.CollectT) {
		_, err := kube.Client.AppsV1().Deployments(f.namespace).Create(f.t.Context(), Render(f.owner, f.target.Spec, 0).Deployment,
			metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		require.NoError(c, err)
		assert.Positive(c, calls.Load())
	})
}

func TestAWebhooksChangesAreNotUndone(t *testing.T) {
	f := newFixture(t)
	f.addNode("")
	f.mutateDeployments()
	f.warm(0)
	f.target.Count = 2
	f.warm(0)
	assert.Equal(t, []string{"POST deployments", "PATCH deployments/c3pp-web"}, f.transport.accepted())
	assert.Equal(t, "mirror/pause", f.deployment(t).Spec.Template.Spec.Containers[0].Image)

	f.editDeployment(`{"spec":{"minReadySeconds":5}}`)
	f.until(func(c *assert.CollectT, _ Status) { assert.Zero(c, f.deployment(c).Spec.MinReadySeconds) })
	f.warm(0)
	assert.Equal(t, []string{"PUT deployments/c3pp-web"}, f.transport.accepted())
}
